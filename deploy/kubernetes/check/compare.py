"""Compares who may reach whom, and who holds which keys, in Compose and in Kubernetes.

Its arguments are the JSON of `docker compose config` and that of `kubectl get`.
"""

import json
import sys
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]
Labels = dict[str, str]
Port = tuple[str, int]
Link = tuple[str, str, Port]

# A Compose network lets all its members talk. These never do, so the policies must not let them.
UNUSED = {
    ("postgres", "tools"),
    ("setup", "tools"),
    ("tools", "coverage"),
    ("tools", "document"),
    ("tools", "risk"),
}
# Compose has one NATS server, and so no routes between servers.
CLUSTER: Link = ("nats", "nats", ("TCP", 6222))
SERVERS = {"postgres": 5432, "nats": 4222}
HTTPS: Port = ("TCP", 443)
DNS: Port = ("UDP", 53)


@dataclass
class Party:
    """A workload, or something outside the namespace."""

    ports: list[Port]
    labels: Labels = field(default_factory=dict)
    # The labels of its namespace. What is outside the cluster has none.
    namespace: Labels | None = None
    address: str = "10.244.0.1"


def namespace(name: str) -> Labels:
    return {"kubernetes.io/metadata.name": name}


HOME = namespace("caseops")
OUTSIDERS = {
    "a client": Party(
        [HTTPS], namespace=namespace("proxy") | {"caseops-client": "true"}
    ),
    "another namespace": Party([HTTPS], {"app": "api"}, namespace("other")),
    "DNS": Party([DNS], {"k8s-app": "kube-dns"}, namespace("kube-system")),
    "the internet": Party([HTTPS], address="203.0.113.1"),
    "a link-local address": Party([HTTPS], address="169.254.0.1"),
}


def role(service: str) -> str:
    return service.removesuffix("-2")


def listener(name: str, service: Json) -> tuple[Port, set[str]] | None:
    """The port of a Compose service, and the networks on which it listens."""
    if name in SERVERS:
        return ("TCP", SERVERS[name]), set(service["networks"])
    if service["command"][0] != "serve":
        return None
    host = service["environment"]["CASEOPS_HOST"]
    networks = {
        network
        for network, joined in service["networks"].items()
        if host == "0.0.0.0" or host in (joined or {}).get("aliases", [])
    }
    return ("TCP", urlsplit(service["healthcheck"]["test"][-1]).port or 80), networks


def compose_links(services: Json, networks: Json) -> set[Link]:
    links: set[Link] = set()
    for name, service in services.items():
        if any(not networks[it].get("internal") for it in service["networks"]):
            links.add((role(name), "the internet", HTTPS))
        # PostgreSQL calls nobody, and so needs no names.
        if "dns" not in service and name != "postgres":
            links.add((role(name), "DNS", DNS))
        for published in service.get("ports", []):
            links.add(("a client", role(name), ("TCP", published["target"])))
        if listening := listener(name, service):
            port, where = listening
            links |= {
                (role(caller), role(name), port)
                for caller, other in services.items()
                if role(caller) != role(name) and where & set(other["networks"])
            }
    return links


def selects(selector: Json, labels: Labels) -> bool:
    def holds(term: Json) -> bool:
        found = labels.get(term["key"])
        among = found in term.get("values", [])
        return {
            "In": among,
            "NotIn": not among,
            "Exists": found is not None,
            "DoesNotExist": found is None,
        }[term["operator"]]

    equal = selector.get("matchLabels", {}).items() <= labels.items()
    return equal and all(map(holds, selector.get("matchExpressions", [])))


def names(peer: Json, party: Party) -> bool:
    if block := peer.get("ipBlock"):
        inside = [
            ip_address(party.address) in ip_network(it)
            for it in [block["cidr"], *block.get("except", [])]
        ]
        return inside[0] and not any(inside[1:])
    return (
        party.namespace is not None
        and selects(
            peer.get("namespaceSelector", {"matchLabels": HOME}), party.namespace
        )
        and selects(peer.get("podSelector", {}), party.labels)
    )


def covers(rule: Json, port: Port) -> bool:
    first = rule.get("port")
    if isinstance(first, str):
        sys.exit(f"  FAILED  a policy names the port {first}; give its number")
    within = first is None or first <= port[1] <= int(rule.get("endPort") or first)
    return rule["protocol"] == port[0] and within


def permits(
    policies: list[Json], way: str, own: Party, other: Party, port: Port
) -> bool:
    """Whether `own`'s end lets the connection through. No policy at all lets everything through."""
    applying = [
        it
        for it in policies
        if way in it["policyTypes"] and selects(it["podSelector"], own.labels)
    ]
    if own.namespace != HOME or not applying:
        return True
    side = "from" if way == "Ingress" else "to"
    return any(
        (not rule.get(side) or any(names(peer, other) for peer in rule[side]))
        and (not rule.get("ports") or any(covers(it, port) for it in rule["ports"]))
        for policy in applying
        for rule in policy.get(way.lower(), [])
    )


def cluster_links(pods: Json, policies: list[Json]) -> set[Link]:
    # A pod that no policy was written for shows whether the default is to deny.
    parties = OUTSIDERS | {"a stray pod": Party([HTTPS], namespace=HOME)}
    for name, pod in pods.items():
        declared = [
            port for it in pod["spec"]["containers"] for port in it.get("ports", [])
        ]
        ports = [(it["protocol"], it["containerPort"]) for it in declared]
        parties[name] = Party(ports, pod["metadata"]["labels"], HOME)
    return {
        (caller, called, port)
        for (caller, source), (called, target) in product(parties.items(), repeat=2)
        if HOME in (source.namespace, target.namespace)
        for port in target.ports
        if permits(policies, "Egress", source, target, port)
        and permits(policies, "Ingress", target, source, port)
    }


def describe(links: set[Link]) -> set[str]:
    return {f"{caller} reaches {called} on {port[1]}" for caller, called, port in links}


def compare(subject: str, compose: set[str], cluster: set[str]) -> bool:
    for place, facts in (
        ("Compose", compose - cluster),
        ("Kubernetes", cluster - compose),
    ):
        for fact in sorted(facts):
            print(f"  FAILED  only in {place}: {fact}")
    if compose == cluster:
        print(f"  ok  Compose and Kubernetes agree on {len(compose)} {subject}")
    return compose == cluster


def main(compose: Json, cluster: Json) -> bool:
    # In Kubernetes the keys are made beforehand.
    services = {name: it for name, it in compose["services"].items() if name != "keys"}
    policies = [it["spec"] for it in cluster["items"] if it["kind"] == "NetworkPolicy"]
    pods = {
        it["metadata"]["name"]: it["spec"]["template"]
        for it in cluster["items"]
        if it["kind"] != "NetworkPolicy"
    }
    wanted = {
        it
        for it in compose_links(services, compose["networks"])
        if it[:2] not in UNUSED
    }
    connections = compare(
        "connections",
        describe(wanted | {CLUSTER}),
        describe(cluster_links(pods, policies)),
    )
    volumes = {
        f"{role(name)} holds {it['source']}"
        for name, service in services.items()
        for it in service["volumes"]
        if it["source"].startswith("keys-")
    }
    secrets = {
        f"{name} holds {it['secret']['secretName']}"
        for name, pod in pods.items()
        for it in pod["spec"]["volumes"]
        if "secret" in it
    }
    return compare("mounts of keys", volumes, secrets) and connections


if __name__ == "__main__":
    sys.exit(not main(*(json.loads(Path(file).read_text()) for file in sys.argv[1:])))
