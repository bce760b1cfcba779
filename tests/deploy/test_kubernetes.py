"""deploy/kubernetes.yaml, with no cluster: checked against the schema, and run as processes."""

from contextlib import ExitStack

import kubernetes_validate
import pytest
import yaml

from tests.deploy import queries
from tests.deploy.native import DEPLOY, Machine, answers, make_env, manifest, program
from tests.support.processes import environment

KUBERNETES = "1.34"
RESOURCES = manifest()
PODS = [it["spec"]["template"] for it in RESOURCES if it["kind"] in ("Deployment", "StatefulSet")]
SERVICES = {it["metadata"]["name"]: it["spec"] for it in RESOURCES if it["kind"] == "Service"}


def container_behind(service):
    [pod] = [it for it in PODS if service["selector"].items() <= it["metadata"]["labels"].items()]
    [container] = pod["spec"]["containers"]
    return container


def test_every_resource_fits_the_schema():
    for resource in RESOURCES:
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(RESOURCES[1] | {"specs": {}}, KUBERNETES, strict=True)


def test_each_service_leads_to_a_port_of_one_part():
    for service in SERVICES.values():
        [port] = service["ports"]
        wanted = {"name": port["targetPort"], "containerPort": port["port"]}
        assert container_behind(service)["ports"] == [wanted]


def scraping_by_address():
    """prometheus/kubernetes.yml, with each name resolved as the cluster's DNS would."""
    configuration = yaml.safe_load((DEPLOY / "prometheus/kubernetes.yml").read_text())
    for job in configuration["scrape_configs"]:
        [lookup] = job.pop("dns_sd_configs")
        [name] = lookup["names"]
        assert SERVICES[name]["clusterIP"] == "None"
        job["static_configs"] = [{"targets": [f"{name}:{lookup['port']}"]}]
    return queries.quickened(yaml.safe_dump(configuration))


@pytest.mark.kafka
@pytest.mark.server
def test_each_part_runs_natively_passes_its_probes_and_is_scraped(tmp_path, kafka_settings):
    command = [program("prometheus"), "--config.file=/etc/prometheus/prometheus.yml"]
    command += [f"--storage.tsdb.path={tmp_path / 'tsdb'}", "--web.listen-address=:9090"]
    secret = make_env(tmp_path / "secret")
    kafka = {k: v for k, v in environment(kafka_settings).items() if "WAKEWATCH_KAFKA__" in k}
    with ExitStack() as stack:
        cluster = Machine(tmp_path, stack, [*SERVICES, "kafka", "alertmanager"])
        cluster.mount("/run/secrets/wakewatch", secret)
        rules = (DEPLOY / "prometheus/alerts.yml").read_text()
        files = {"prometheus.yml": scraping_by_address(), "alerts.yml": rules}
        cluster.mount("/etc/prometheus", files)
        cluster.start("prometheus", command)

        containers = [container for pod in PODS for container in pod["spec"]["containers"]]
        for container in containers:
            cluster.mount(container["volumeMounts"][0]["mountPath"], RESOURCES[0]["data"])
            own = {it["name"]: cluster.local(it.get("value", "pod-0")) for it in container["env"]}
            cluster.start(
                container["name"], ["wakewatch", *container["args"]], secret | own | kafka
            )
        for container in containers:
            [port] = container["ports"]
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                asked = container[probe]["httpGet"]
                assert asked["port"] == port["name"]
                url = cluster.url(port["containerPort"]) + asked["path"]
                cluster.wait(lambda url=url: answers(url), f"{container['name']}'s {probe}")

        prometheus = queries.Prometheus(cluster.url(9090), stack)
        cluster.wait(lambda: answers(f"{cluster.url(9090)}/-/ready"), "Prometheus")
        cluster.wait(lambda: len(prometheus.now("up == 1")) == len(containers), "every target")
        cluster.wait(lambda: not prometheus.troubles(), "no alert to be pending")
        wanted = {"Picture": 1, "Workers": 1, "Zombie": 0, "Undelivered": 0}
        cluster.wait(lambda: {it: prometheus.figure(it) for it in wanted} == wanted, wanted)
        assert list(cluster.home.iterdir()) == [], "its containers have no writable folder"
