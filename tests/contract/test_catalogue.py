"""What the catalogue says that a preset needs is what the preset insists on."""

import pytest
from examples import counts_with_an_obvious_pair, example
from support import study_of

import syntrophy as sy
from syntrophy.core.method import Context
from syntrophy.prepare.pipeline import prepare, usable_samples
from syntrophy.workflow import catalogue

COUNTS = counts_with_an_obvious_pair()


def test_it_names_only_presets():
    named = {*catalogue.FIRST_CHOICES, *" ".join(catalogue._NEEDS.values()).split()}
    assert named <= sy.presets().keys()


@pytest.mark.parametrize("name", sy.presets())
def test_a_lone_table_is_refused_if_and_only_if_more_is_needed(name):
    preset = sy.presets()[name]
    needs, method = catalogue.needs_of(preset), preset.method
    if not needs and example(name).study is COUNTS:  # the other contract tests fit it to this
        prepare(usable_samples(COUNTS, method), method, Context(0))
    elif not needs:
        quicker = example(name).options.get("settings", {}).items()
        sy.fit(COUNTS, name, settings={key: value for key, value in quicker if type(value) is int})
    elif needs == [catalogue.COUNTS]:
        counts = COUNTS.tables["taxa"].to_frame()
        with pytest.raises(sy.InputError, match="counts"):
            sy.fit(study_of(counts.div(counts.sum(axis=1), axis=0), "proportions"), name)
    else:
        with pytest.raises(sy.InputError):
            sy.fit(COUNTS, name)
