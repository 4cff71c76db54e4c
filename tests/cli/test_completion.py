from click.testing import CliRunner

from darknet_py.cli import main


def completions(line):
    words = line.split(" ")
    env = {"_DNPY_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(len(words) - 1)}
    return [row.partition(",")[2] for row in CliRunner().invoke(main, env=env).stdout.split()]


def test_commands_options_and_values_are_completed():
    assert completions("dnpy c") == ["cfg", "classify", "convert"]
    assert completions("dnpy cfg set --cl") == ["--classes"]
    assert completions("dnpy flops --format l") == ["latex"]
