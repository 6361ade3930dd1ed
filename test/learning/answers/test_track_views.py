"""Tests which sightings are kept for a lesson's further views."""

from dataclasses import replace

from helpers.pictures import shape

from vividnet_ros import Observation
from vividnet_ros.learning.answers.track_views import TrackViews


def test_a_track_s_sightings_are_kept_only_until_it_has_a_look():
    plain, described = (replace(shape("circle", 100 * track, 100), track=track) for track in (1, 2))
    views = TrackViews()
    views.add(Observation((plain, described)))
    assert views.of([described]) == [described]
    views.add(Observation((plain, replace(described, look="a look"))))
    assert (views.of([plain]), views.of([described])) == ([plain, plain], [])
