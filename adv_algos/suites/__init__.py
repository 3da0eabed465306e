"""`adv suite`: Euro NCAP and UN R157 against any policy. `adv_envs.scenes.suites` holds the cases."""
