"""Runs the stages over some windows, and says which rows to replace. A stage with no input does not run.

Two subjects can affect each other only if they are within `AnalysisConfig.lookback` in time. So after a
change, evidence is linked again starting one lookback before the change. A subject is diagnosed again only if
its facts or its evidence have changed.
"""

import polars as pl

from whypending.analytics.cluster import capacity
from whypending.analytics.cluster.timeline import Timeline
from whypending.analytics.conclude import groups, subjects
from whypending.analytics.conclude.results import Results
from whypending.analytics.inputs import Inputs
from whypending.analytics.link import scale_ups


def conclude(inputs: Inputs) -> Results:
    timeline, result = Timeline(inputs), Results()
    followed = groups.ScaleUps(inputs, scale_ups.follow(inputs, timeline))
    subjects.conclude_pods(inputs, timeline, followed, result)
    subjects.conclude_others(inputs, timeline, result)
    followed.conclude(result)
    if (moments := capacity.moments_due(inputs)).height:
        result.samples = capacity.samples(inputs, timeline, moments)
        result.samples_from = dict(moments.group_by("cluster").agg(pl.min("sampled_at")).iter_rows())
    return result
