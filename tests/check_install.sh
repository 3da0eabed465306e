#!/usr/bin/env bash
# Installs HEAD into a new virtual environment, from a wheel or from a git URL, and uses it from an empty folder.
# Usage: tests/check_install.sh wheel|git [PYTHON]
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cd "$work"

"${2:-python3}" -m venv venv
venv/bin/pip install --quiet "torch==2.13.0+cpu" 2>/dev/null || echo "No CPU build of torch was found; PyPI's follows."
source="git+file://$repository"
if [ "$1" = wheel ]; then
    venv/bin/pip wheel --quiet --no-deps --wheel-dir dist "$source"
    source=$(echo dist/*.whl)
fi
venv/bin/pip install --quiet "$source"

# Root may write anywhere, so also look afterwards that nothing was written.
chmod -R a-w venv
touch installed
mkdir empty
cd empty
export PATH="$work/venv/bin:$PATH" PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=
python -c "import sys, adv_envs; assert 'torch' not in sys.modules; print(sys.version, adv_envs.__file__)"
adv train --algo ppo --env AdvWaymo-v0 --data synthetic:20 -n 20000
adv eval logs/ppo/AdvWaymo-v0_1 --data synthetic:20 --split test
adv attack logs/ppo/AdvWaymo-v0_1 --data synthetic:6:7 --budget 4
test -s attack/report.html
python -c "import adv_algos.models.pretrained as shipped, adv_algos; [*map(adv_algos.load_policy, shipped.PRETRAINED)]"
test -z "$(find "$work/venv" -newer "$work/installed" -print -quit)"
echo "The $1 install works."
