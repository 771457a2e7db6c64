"""Writes new conclusions in place of the old ones."""

import polars as pl

from whypending.analytics.conclude.results import Results
from whypending.writer.scope import Scope


def write(scope: Scope, results: Results) -> None:
    """A row goes to history if its subject is there, and otherwise to the hot tables."""
    store, schemas = scope.store, ["hot"] if scope.schema == "hot" else ["hot", "history"]
    of_subjects = [table for table in results.tables() if table != "scale_ups"]
    # A new pod's evidence can change what is stored of a scale-up.
    archived, is_known = None, scope.new_pods is None or "scale_ups" in results.tables()
    if of_subjects:
        everyone = results.subjects(*of_subjects)
        for schema in schemas if is_known else ():
            for table in store.holding(of_subjects, everyone, schema):
                store.delete([table], results.subjects(table), schema)
        if "history" in schemas:
            archived = store.frame("SELECT subject FROM history.subjects WHERE subject IN $keys", everyone)
        store.add_rows({table: results.rows(table) for table in of_subjects}, archived)
    for schema in () if store.is_new else schemas:
        if len(ids := results.subjects("scale_ups")):
            store.run(f"DELETE FROM {schema}.scale_ups WHERE scale_up_id IN $keys", keys=ids)
        if stretches := [
            {"cluster": each.cluster, "since": since, "until": each.until}
            for each in scope.bounds
            if (since := results.samples_from.get(each.cluster))
        ]:
            with store.showing("incoming", pl.DataFrame(stretches)):
                store.run(f"""
                    DELETE FROM {schema}.gpu_capacity t USING incoming i
                    WHERE t.cluster = i.cluster AND sampled_at >= since AND sampled_at < until
                """)
    store.append("hot.scale_ups", results.rows("scale_ups"))
    store.append("hot.gpu_capacity", results.samples)
