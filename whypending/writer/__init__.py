"""Writes the store. Only one process may do so at a time.

A batch of records is stored as facts. Each subject that it is about (a pod, a node or another object) is
then read again from all its facts, which gives observations. From those come the conclusions: waits,
findings and scale-ups. Live batches use only the small `hot` tables. Subjects that ended hours ago move to
`history`, and retention later deletes them from there.
"""
