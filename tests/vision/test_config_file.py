"""What `connect` leaves of the user's own config.yaml."""

import pytest

from cli.config_file import read_for_editing, read_secrets, write_config, write_secrets
from cli.openclaw.plan import Edits, take_back
from runtime.settings import load_settings

OWN = """\
# Mine.
port:
watchers:
  blog: {url: "https://example.org/a/rather/long/address/of/the/feed.xml", exclude: ["no", 'on'], limit: 3}
watch:
  interests:
    - ships  # And boats.
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAWYARD_HOME", str(tmp_path))
    return tmp_path / "config.yaml"


def trust(file):
    edits = Edits(read_for_editing(file.parent))
    edits.append("vision.trusted_senders", "telegram:42")
    write_config(file.parent, edits.config)
    assert load_settings().vision.trusted_senders == ["telegram:42"]
    return edits.changes


@pytest.mark.parametrize("text", [OWN, "# Only\n# comments.\n", ""])
def test_an_edit_only_adds_its_lines_and_is_taken_back_whole(file, text):
    file.write_text(text)
    changes = trust(file)
    assert file.read_text().startswith(text)
    config = read_for_editing(file.parent)
    take_back(config, changes)
    write_config(file.parent, config)
    assert file.read_text().strip() == text.strip()


def test_a_section_whose_lines_are_commented_out_takes_a_key(file):
    file.write_text("vision:\n  # language: en\nlog_level: info\n")
    trust(file)
    assert "# language: en" in file.read_text()


def test_a_secret_is_added_to_a_file_that_only_the_user_can_read(tmp_path):
    (file := tmp_path / "secrets.env").write_text("MINE=a$b")
    file.chmod(0o644)
    write_secrets(tmp_path, {"OURS": "c d"})
    assert read_secrets(tmp_path) == {"MINE": "a$b", "OURS": "c d"}
    assert file.stat().st_mode & 0o777 == 0o600
