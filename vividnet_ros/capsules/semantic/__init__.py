"""Semantic capsules (4.3, 5.2), which recognise taught composites among a frame's primitives, and draw them again.

Start with `network.py`. It builds a `capsule` for each taught symbol, and a capsule has a `route` for each taught
arrangement of parts. In a frame, `hypotheses` proposes poses for the routes, and each route tests its poses with the
agreement function in `parts`, which compares colours through `exposure`. `decoder` goes the other way, from a symbol to
its parts. `alignment` and `misfit` compare a new example with a route, `fragments` joins the pieces of a shiny part,
and `attributes/` has the adjectives and verbs. `readings` chooses among rival composites. Routes whose parts are solids
have their own types, in `solids/`.

These words recur:

- A *slot* is a part that a route expects. A *row* is an observed part, by its index in a `Parts` table.
- Points are complex numbers. A pose is an `origin` and a `similarity`, which is scale × exp(i × angle), so the point z
  of a route's own frame lies at origin + similarity × z.
- A *tolerance* is the difference at which agreement falls to a half. A *misfit* is a difference divided by its
  tolerance, and is usually squared.
- The *rest pose* is the arrangement in which a route was taught.
"""
