"""Routes whose parts are solids, which are recognised from any side.

Start with `routing.py`. It takes poses from `hypotheses`, refits them in closed form, and scores them with `agreement`
over the arrays of a `table`. `occlusion` says whether a missing part's place is hidden. A `route` turns an activation
into an instance, to which `composite` gives its own solid. `parsing` runs all this level by level, and `comparison`
compares two examples.

The tables are in metres with z up, whatever form their instances have. A pose is a 3×3 `rotation` and an `origin`, so
the point p of a route's own frame lies at origin + rotation × p. There is no scale, since depth measures true sizes.
"""
