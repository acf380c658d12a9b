from placement.api.placement import PlacementSpec
from placement.hub.spec_fields import EFFECTS


def test_every_field_of_the_spec_is_classified():
    assert EFFECTS.keys() == PlacementSpec.model_fields.keys()
