"""One colour for each class, provider and owner, in the dashboards and in the report.

Each shows on a white page and on Grafana's dark theme.
"""

from whypending.model.catalogue import load_catalogue

# For what is added up as "all others", or has no name.
NEUTRAL = "#b8c2cc"
PROVIDERS = {"gke": "#009e73", "aks": "#3b8fd9", "eks": "#e69f00", "coreweave": "#c566a0", "other": NEUTRAL}
OWNERS = {"platform": "#c2571a", "provider": "#7c6bd6", "workload": "#6cbfae", "none": NEUTRAL}
# A user-defined class gets one of these by the length of its id, which Grafana can compute without the rules
# file.
SPARE = ("#f05490", "#007800", "#cc9c60", "#b43c24", "#6ccc9c", "#8454b4", "#6090b4", "#9c9c00")


def of_class(class_id: str) -> str:
    entry = load_catalogue().classes.get(class_id)
    return entry.colour if entry and entry.colour else SPARE[len(class_id) % len(SPARE)]
