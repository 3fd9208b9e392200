"""Where and when a job runs, so that none holds up a smaller one, and none runs for a caller who has gone.

No one knows how long a job takes until it runs. So it starts in the quickest lane that its body allows, and moves on
if it stays too long:

    instant   on the event loop, since a hop to a process would cost as much as the fit
    short     in a child process, for up to a second
    long      in another child process, up to the time limit

A request that waits for the database does so in a fourth lane.
"""
