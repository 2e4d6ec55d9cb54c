"""Leases, which a PUT creates, and then updates only from their current version."""

from devtools.modelled_cluster.formats import MODIFIED, Failure, conflict, merged, not_found

_KIND = "leases.coordination.k8s.io"
_ANNOTATION_BYTES = 256 * 1024


def get_lease(cluster, request):
    if (lease := cluster.leases.get((request.namespace, request.name))) is None:
        raise not_found(_KIND, request.name)
    return 200, lease


def put_lease(cluster, request):
    key, metadata = (request.namespace, request.name), request.body["metadata"]
    held, version = cluster.leases.get(key), metadata.get("resourceVersion")
    invalid = f'{_KIND} "{request.name}" is invalid'
    if held and not version:
        why = "metadata.resourceVersion: Invalid value: 0: must be specified for an update"
        raise Failure(422, f"{invalid}: {why}")
    if held and version != held["metadata"]["resourceVersion"]:
        raise conflict(_KIND, request.name, MODIFIED)
    annotations = metadata.get("annotations", {})
    if sum(len(f"{name}{text}".encode()) for name, text in annotations.items()) > _ANNOTATION_BYTES:
        why = f"metadata.annotations: Too long: may not be more than {_ANNOTATION_BYTES} bytes"
        raise Failure(422, f"{invalid}: {why}")
    # A write that changes nothing keeps the version.
    if request.body != held:
        stamp = {"metadata": {"resourceVersion": cluster.watches.next_version()}}
        cluster.leases[key] = merged(request.body, stamp)
    return 200 if held else 201, cluster.leases[key]
