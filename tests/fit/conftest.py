import pytest

from tests.fit.samples import QUICK, run, table


@pytest.fixture(scope="session")
def churn_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("churn") / "churn.csv"
    table().to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def churn_model(churn_file):
    """Shared between tests, so copy it before changing it."""
    folder = churn_file.with_name("model")
    run("fit", churn_file, "--target", "churn", *QUICK, "--out", folder)
    return folder
