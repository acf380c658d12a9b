"""MultiKueue's external dispatcher.

`cache` holds what the hub says, `step` works out what to do for one job, and neither has I/O or a clock.
A step comes from `fallback` without a template, `search` with one, and `pin` after admission.
`dispatcher` is the shell around them.

A name that is taken off a nomination just as its worker admits strands the job. So a nomination only ever grows;
only Kueue clears it.
"""
