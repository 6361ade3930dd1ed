"""Tests pasted queries, comparisons with text, and the errors that show where quotes belong."""

import re

import pytest
from helpers.pictures import shape

from vividnet_ros import Observation, VividNet, VividNetError
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.model import Instance

NAMES = ("ship", "space probe", "t-shirt", "road map", "bob's mug", "m3 screw", "dinghy")
LABELLED = "(FABRICATE ADD circle AS Straße)"


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """One frame with a circle and an uninstalled plug-in's shape, and an imagined scene with each taught symbol."""
    state = tmp_path_factory.mktemp("state")
    Store(state).record(Observation((shape("circle", -5, track=901), Instance("shin", 2**29, 902, x=50))))
    with VividNet(state) as opened:
        for n, name in enumerate(NAMES):
            item = shape("square", width=90, height=30, colour=(n % 2, n // 2 % 2, n // 4))
            opened.teach_scene(Observation((item,)), f"this is a {name}")
        opened.knowledge.rename("dinghy", "yacht")
        opened.query("FABRICATE " + ", ".join(f'ADD "{name}"(x={200 * n})' for n, name in enumerate(NAMES[:-1])))
        yield opened


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("REPLAY \u201cspace\u00a0probe\u201d FROM @2", 1),
        ("REPLAY \u201et\u2011shirt\u201c, «road map», 「ship」 FROM @2", 3),
        ("REPLAY \u201cbob\u2019s mug\u201d FROM @2 WHERE symbol = \u2018Bob\u2019s mug\u2019", 1),
        ("\ufeffREPLAY\u00a0circle\u200b WHERE x ≥ \u22125 AND x ≤ \u20135 AND y ≠ 2 × 3 ÷ 1", 1),
        ("REPLAY circle WHERE x ≠ \u22125", 0),
        ("REPLAY circle WHERE abs\uff08x\uff09 \uff1d \uff15\uff1b", 1),
        ("REPLAY circle WHERE sighting = 'Measured' AND 'PX' = unit AND kind = ' Perceived '", 1),
        ("REPLAY circle WHERE sighting != 'MEASURED'", 0),
        ("REPLAY WHERE circle.sighting = 'Measured'", 1),
        ("REPLAY circle WHERE how = 'Measured' AND what = 'Circle' MAP sighting AS how, symbol AS what", 1),
        ("REPLAY circle MAP count() AS n GROUP BY track HAVING last(sighting) = 'Measured'", 1),
        ("REPLAY circle WHERE kind = 'Mine' MAP 'Mine' AS kind", 1),
        (f"REPLAY * FROM {LABELLED} WHERE label = 'STRASSE' AND STRASSE.x = 0", 1),
        # Taught but not seen, not taught yet, with another number, and known only from memory.
        *((f"REPLAY * WHERE symbol = '{name}'", 0) for name in ("ship", "rocket", "m4 screw")),
        ("REPLAY * WHERE symbol = 'shin'", 1),
        ("REPLAY circle WHERE sighting != 'hidden' AND (unit = 'mm' OR unit = 'px')", 1),
    ],
    ids=ascii,
)
def test_a_query_gives_its_rows(system, text, count):
    assert len(system.query(text).rows) == count


def test_what_is_in_quotes_is_not_straightened(system):
    text = "\u2018a\u2019 \u2212 \u201cb\u201d ≤"
    assert system.query(f"REPLAY MAP '{text}' AS own").rows[0]["own"] == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("REPLAY * WHERE sighting = 'mesured'", "column 27: sighting is never 'mesured'. It is 'measured', 'coasted'"),
        ("REPLAY WHERE false AND kind = 'seen'", "It is 'perceived', 'predicted' or 'fabricated'"),
        ("PREDICT FOR 1s UNTIL unit = 'pixels'", "It is 'px' or 'm'"),
        ("REPLAY ship RENDR", "Did you mean RENDER?"),
        ("REPLAY ship circle", "Expected ,"),
        ("REPLAY ship WHERE speed > 3 px", "Expected"),
        ("REPLAY ship WHERE", "Expected"),
        ("REPLAY ship MAP abs(x y) AS a", "Expected"),
        ("REPLAY 船, $", "\n  REPLAY 船, $\n" + " " * 13 + "^"),
    ],
    ids=ascii,
)
def test_a_mistake_is_named(system, text, cause):
    with pytest.raises(VividNetError, match=re.escape(cause)):
        system.query(text)


@pytest.mark.parametrize(
    "corrected",
    [
        'REPLAY "space probe"',
        'REPLAY "t-shirt"',
        'REPLAY "road map" FROM all',
        'REPLAY "bob\'s mug"',
        'REPLAY LAST "space probe", "t-shirt";',
        "REPLAY ship WHERE symbol = 'ship'",
        "REPLAY * WHERE symbol='t-shirt'",
        "REPLAY * WHERE symbol != 'space probe' AND x > 3",
        "REPLAY * WHERE sighting = 'measured'",
        "REPLAY FROM all SOURCE '/camera/image'",
        'REPLAY * FROM @2 WHERE near("t-shirt")',
        'REPLAY FROM @2 WHERE "t-shirt".x > 0',
        'FABRICATE ADD "space probe"(x=1) AS "my thing"',
        'PREDICT FROM @2 FOR 0.1s FORCE (1, 0) ON "space probe"',
    ],
)
def test_an_error_shows_the_query_with_its_quotes(system, corrected):
    with pytest.raises(VividNetError, match=f"Write it with quotes: {re.escape(corrected)}\n"):
        system.query(re.sub(r"\"|'(?!s )", "", corrected))
    system.query(corrected)


@pytest.mark.parametrize(
    ("text", "corrected"),
    [
        *(
            (f"REPLAY {name}", f'REPLAY "{name}"')
            for name in ("blue whale", "t-shirt", "C++", "M3.5 screw", "3d printer")
        ),
        ("REPLAY 'circle'", 'REPLAY "circle"'),
        ("REPLAY * WHERE symbol = ship", "REPLAY * WHERE symbol = 'ship'"),
        ('REPLAY * WHERE symbol = "ship"', "REPLAY * WHERE symbol = 'ship'"),
    ],
)
def test_quotes_are_suggested_before_anything_is_taught_or_seen(tmp_path, text, corrected):
    with VividNet(tmp_path) as system, pytest.raises(VividNetError, match=re.escape(f"quotes: {corrected}\n")):
        system.query(text)


def test_a_former_name_matches_and_an_untaught_one_is_no_error_though_it_is_nearly_known(system):
    def matching(name):
        return system.query(f"REPLAY * FROM (FABRICATE ADD yacht(), ADD ship()) WHERE symbol = '{name}'").rows

    assert [row["symbol"] for row in matching("dinghy")] == ["yacht"]
    assert matching("chip") == []
