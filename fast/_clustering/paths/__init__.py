"""Solve a clustering problem along a grid of λ, and answer between its levels.

Start with `path`, the result, and `walk`, which chooses the way up the grid.

- A `certified` path takes `leaps` between full solves, until it can contract what is proved. `span`
  certifies the λ that a leap skips, with the bound of `mixing`. A large grid is cut into
  `segments`, which are walked side by side.
- `merge_only` certifies nothing. `outline` is a rougher one, whose short steps `relaxation` takes.

`stored` keeps the levels, and `recover` finds what a path does not store.
"""
