import pytest

import syntrophy as sy
from syntrophy.networks import Neighborhood, StARS
from syntrophy.workflow.presets import choose


def test_a_dotted_key_changes_one_setting_of_a_part_and_keeps_the_others():
    method = Neighborhood(penalty=StARS(subsamples=7)).changed({"penalty.threshold": 0.2})
    assert method.penalty == StARS(subsamples=7, threshold=0.2)


def test_a_part_is_chosen_by_its_tag_in_any_letter_case():
    method = choose("Spiec_Easi_MB", {"measure": "Spearman", "penalty": 0.3}).method
    assert (method.measure.tag, method.penalty) == ("spearman", 0.3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"penalt": 1}, "Did you mean 'penalty'"),
        ({"penalty": -1}, "above 0.*not -1"),
        ({"penalty": "starz"}, "Did you mean 'stars'"),
        ({"penalty.threshold": 3}, "'threshold' of 'stars'"),
        ({"penalty": 0.3, "penalty.threshold": 0.1}, "Say which"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(sy.InputError, match=message):
        choose("spiec-easi-mb", settings)


def test_an_unknown_method_gets_the_nearest_name():
    with pytest.raises(sy.InputError, match="Did you mean 'direct'"):
        choose("driect")
