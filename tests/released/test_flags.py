"""A command that a release took is still taken, and means the same. Additions are welcome."""

import pytest

from released import flags, stored

# A default may change where that only gives a better answer in the same form.
NEW_DEFAULTS = {("pufast rank", "--model"): "ensemble"}


def assert_compatible(name, now, before):
    for key in ("action", "nargs", "default"):
        assert now[key] == before[key], f"{name}: its {key} changed"
    assert before["required"] or not now["required"], f"{name} became required"
    if now["choices"] is not None:
        assert before["choices"] is not None, f"{name} took any value"
        assert set(before["choices"]) <= set(now["choices"]), f"{name} lost a choice"


@pytest.mark.parametrize(("release", "command"), stored.cases("commands"))
def test_command(release, command):
    now, before = flags.commands()[command], stored.read(release, "commands")[command]
    count = len(before["positionals"])
    for new, old in zip(now["positionals"][:count], before["positionals"], strict=True):
        assert new["name"] == old["name"]
        assert_compatible(old["name"], new, old)
    for flag, old in before["flags"].items():
        assert flag in now["flags"]
        default = NEW_DEFAULTS.get((command, flag), old["default"])
        assert_compatible(flag, now["flags"][flag], old | {"default": default})
    added = [new for flag, new in now["flags"].items() if flag not in before["flags"]]
    assert not [new for new in added + now["positionals"][count:] if new["required"]]
