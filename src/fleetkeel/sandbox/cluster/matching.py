"""What a pod's manifest asks of a node, for the stand-ins that must know."""

from collections.abc import Iterable, Mapping

from fleetkeel.sandbox.protocol.calls import Json

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def millicores(quantity: object) -> int:
    text = str(quantity)
    return int(text[:-1]) if text.endswith("m") else round(float(text) * 1000)


def cpu_of(pod: Json) -> int:
    requests = (each.get("resources", {}).get("requests", {}) for each in pod["spec"]["containers"])
    return sum(millicores(each.get("cpu", 0)) for each in requests)


def meets(expressions: Iterable[Json], labels: Mapping[str, str]) -> bool:
    def holds(each: Json) -> bool:
        operator, value = each["operator"], labels.get(each["key"])
        is_so = value in each["values"] if operator in ("In", "NotIn") else value is not None
        return is_so == (operator in ("In", "Exists"))

    return all(map(holds, expressions))


def selects_node(spec: Json, labels: Mapping[str, str]) -> bool:
    required = spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {})
    terms = required.get("nodeSelectorTerms", [{}])
    is_selected = spec.get("nodeSelector", {}).items() <= labels.items()
    return is_selected and any(meets(each.get("matchExpressions", ()), labels) for each in terms)


def tolerates(spec: Json, taint: Json) -> bool:
    return taint["effect"] == "PreferNoSchedule" or any(
        each.get("key", "") in ("", taint["key"])
        and each.get("effect", "") in ("", taint["effect"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in spec.get("tolerations", ())
    )


def keeps_away_from(pod: Json, other: Json, topology_key: str) -> bool:
    """By one of its required anti-affinity terms with that key."""
    labels = other["metadata"].get("labels", {})
    return any(
        term["topologyKey"] == topology_key
        and other["metadata"]["namespace"] in term.get("namespaces", [pod["metadata"]["namespace"]])
        and term["labelSelector"].get("matchLabels", {}).items() <= labels.items()
        and meets(term["labelSelector"].get("matchExpressions", ()), labels)
        for term in pod["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, ())
    )
