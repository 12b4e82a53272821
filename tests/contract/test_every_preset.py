"""What every preset promises, whatever it returns."""

import json

import pandas as pd
import pytest
from examples import example

import syntrophy as sy
from syntrophy.io.writing.folder import tables_of

pytestmark = pytest.mark.parametrize("name", sy.presets())


def assert_same_tables(one, other):
    assert type(one) is type(other)
    for key, table in tables_of(one).items():
        pd.testing.assert_frame_equal(getattr(other, key), table, check_exact=True)


def test_it_is_described_repeated_from_its_record_and_saved(name, tmp_path):
    study, options, _ = example(name)
    before = {key: table.dense().copy() for key, table in study.tables.items()}

    result = sy.fit(study, name, seed=5, workers=1, **options)

    assert type(result).__name__.lower() == sy.presets()[name].method.returns
    assert sy.presets()[name].summary
    assert sy.presets()[name].citation
    assert result.run.steps
    for key, table in study.tables.items():
        assert table.dense().tobytes() == before[key].tobytes()
    recorded = json.loads(json.dumps(result.run.settings))
    rest = {key: value for key, value in options.items() if key not in ("settings", "formula")}
    assert_same_tables(result, sy.fit(study, recorded, seed=5, workers=2, **rest))
    assert_same_tables(result, sy.load(result.save(tmp_path / "result")))
