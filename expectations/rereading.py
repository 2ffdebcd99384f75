"""Read a study's data again, outside a run."""

import logging
from itertools import product

from creditglm.data.loading import load_data
from creditglm.data.loans import Loans
from creditglm.data.splitting import split_rows
from creditglm.errors import DataError
from creditglm.expectations.validation import validate
from creditglm.study.schema import Study
from creditglm.training.reproduce import Revisit

log = logging.getLogger(__name__)


def current_loans(study: Study) -> Loans:
    """All of the study's loans as they are now, training and test alike."""
    data = validate(load_data(study), study).passed_data()
    return data.loans if data.test_loans is None else data.loans.joined(data.test_loans)


def rows_as_before(then: Study, now: Study, fingerprint: str) -> Revisit:
    """They may lie where they did, or where the study now says."""
    log.info("Reading the data again")
    cause = "The data has changed since."
    moved = then.split.model_copy(update={"test_data": then.split.test_data and now.split.test_data})
    for data, split in dict.fromkeys(product([then.data, now.data], [then.split, moved])):
        try:
            raw = load_data(study := then.model_copy(update={"data": data, "split": split}))
        except DataError as error:
            cause = str(error)
            continue
        if raw.fingerprint == fingerprint:
            return Revisit(study, raw, split_rows(validate(raw, study).passed_data(), study.split))
    raise DataError(f"{cause} Point the study at a copy of the extract of that run.")
