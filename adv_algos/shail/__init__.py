"""SHAIL (Jamgochian et al., ICRA 2023): adversarial imitation through safe options, and its baselines."""

from adv_algos.shail.adversarial import GAIL, SHAIL, SHAILTRPO
from adv_algos.shail.bc import BC
from adv_algos.shail.policy import OptionPolicy, SectorFeatures, SectorPolicy

__all__ = ["BC", "GAIL", "SHAIL", "SHAILTRPO", "OptionPolicy", "SectorFeatures", "SectorPolicy"]
