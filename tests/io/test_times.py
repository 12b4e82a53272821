"""A column of times arrives as days, however it is spelt, or is refused with the reason."""

import numpy as np
import pandas as pd
import pytest

import syntrophy as sy
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.prepare.pipeline import PreparedMethod, prepare

DAYS = np.array([0, 9, 29, 60, 200, 410])
DATES = pd.Timestamp("2023-01-02") + pd.to_timedelta(DAYS, "D")
IDS = [f"S{k}" for k in range(6)]


@pytest.fixture
def read(tmp_path):
    def read_(cells, **options):
        pd.DataFrame({"sample": IDS, "When": cells}).to_csv(tmp_path / "sheet.csv", index=False)
        counts = pd.DataFrame(np.arange(18).reshape(6, 3) ** 2, IDS, ["OTU1", "OTU2", "OTU3"])
        return sy.read(counts, metadata=tmp_path / "sheet.csv", time="when", **options)

    return read_


def prepared(study, **options):
    method: PreparedMethod = sy.presets()["clr-pearson"].method
    return prepare(study, method, Context(0, 1), **options)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT00:00:00Z", "%Y-%m-%d 08:30", "%Y.%m.%d"),
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y 9:15 AM", "%d %B %Y", "%b %d, %Y"),
        "%d-%b-%y",
    ],
)
def test_dates_count_in_days(read, spelling):
    study = read(DATES.strftime(spelling))
    assert list(study.column("When").dt.normalize()) == list(DATES)
    assert prepared(study).times.tolist() == DAYS.tolist()


def test_numbered_labels_are_times_and_other_labels_stay(read):
    assert prepared(read([f"Day {day}" for day in DAYS - 9])).times.tolist() == list(DAYS - 9)
    assert prepared(read([f"week-{day}" for day in DAYS])).times.tolist() == list(DAYS)
    for labels in (["before", "after"], ["3 days", "2 weeks"], ["May", "June"]):
        assert list(read(labels * 3).column("When")) == labels * 3


def test_an_ambiguous_date_is_asked_about(read):
    cells = ["01/02/2024", "01/03/2024", ""] * 2
    with pytest.raises(InputError, match=r"sheet.csv.*01/02/2024.*--dates day-first"):
        read(cells)
    assert read(cells, dates="day-first").column("When").iloc[1] == pd.Timestamp("2024-03-01")
    assert read(cells, dates="month-first").column("When").iloc[1] == pd.Timestamp("2024-01-03")


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["13/02/2024", "02/13/2024"], {}, "day first in 13/02/2024"),
        (["13/02/2024", "01/02/2024"], {"dates": "month-first"}, "'13/02/2024' cannot"),
        (["2024-02-30", "2024-02-03"], {}, "'2024-02-30' cannot"),
        (["2024-13-02", "2024-02-03"], {}, "'2024-13-02' cannot"),
        (["2024-02-03", "today"], {}, "'today' cannot"),
    ],
)
def test_a_date_that_cannot_be_is_named(read, cells, options, message):
    with pytest.raises(InputError, match=message):
        read(cells * 3, **options)


def test_a_formula_takes_dates_as_a_trend(read):
    assert prepared(read(DATES), adjust="When").covariates[:, 0].tolist() == DAYS.tolist()
