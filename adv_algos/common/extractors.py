"""Policies with a feature extractor of their own."""

from typing import Any, ClassVar

from stable_baselines3.common.torch_layers import BaseFeaturesExtractor


class DefaultExtractor:
    """Mixed into a policy, sets its default extractor. RL Zoo's YAML can name a policy class, but not an extractor."""

    default_extractor: ClassVar[type[BaseFeaturesExtractor]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"features_extractor_class": self.default_extractor, **kwargs})
