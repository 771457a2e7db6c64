"""The pods run and cannot be reached."""

from dataclasses import replace

from whypending.model.catalogue.entries import FailureClass
from whypending.model.catalogue.traits import Traits

USUAL = Traits()

CLASSES = (
    FailureClass(
        id="service_no_endpoints",
        category="network",
        owner="workload",
        colour="#00ccb4",
        traits=replace(USUAL, rests_on=("services", "namespace_pods")),
        description="A Service has no ready endpoint",
        summary="Service {name} has no ready endpoint.",
        doubt="A Service that is scaled to zero on purpose looks the same.",
        checks=(
            "kubectl get endpointslices -n {namespace} -l kubernetes.io/service-name={name}",
            "kubectl get pods -n {namespace} --show-labels",
        ),
        fix="Make the selector of {name} match its pods' labels. If it does, find why they are not ready.",
        advice="Make the Service's selector match its pods, or find why they are not ready.",
    ),
)
