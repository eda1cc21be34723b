from tests.cli.support import model, own_study, study  # noqa: F401
