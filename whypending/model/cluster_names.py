"""The name under which a cluster is stored when a different cluster already uses its name."""


def apart_name(name: str, uid: str) -> str:
    return f"{name}~{uid[:8]}"


def is_apart_name(name: str, uid: str | None) -> bool:
    return uid is not None and name.endswith(apart_name("", uid))


def clash(sent_as: str, kept_as: str) -> str:
    return (
        f"Two different clusters are sending records as {sent_as!r}. The later one is kept as {kept_as!r}: "
        "give its watcher a --cluster of its own, or if it replaces the other, "
        "run `whypending clusters rename`."
    )


def second_name(sent_as: str, kept_as: str) -> str:
    return (
        f"The cluster that is sent as {sent_as!r} is already on record as {kept_as!r}, and stays there so "
        "that nothing counts twice. Correct its watcher's --cluster, or run `whypending clusters rename`."
    )
