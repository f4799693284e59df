"""One suite for every provider: `--provider` changes where the sandbox is, and nothing else."""


class Conformance:
    def test_commands(self, user):
        assert user.throwaway("id -u", "--empty") == "1000\n"
