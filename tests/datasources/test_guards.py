"""A suggested URL is untrusted. `Network` dials only this test's servers, whatever a guard does."""

import base64
import shutil
import ssl
import subprocess
from urllib.parse import quote

import httpx
import pytest

from tests.support.providers import PUBLIC, Answer, rates, redirect, serving, target
from wakewatch.datasources.checks.fetch import Fetcher
from wakewatch.datasources.checks.probe import probe
from wakewatch.settings.datasources import DatasourcesSettings

OWN = "https://api.rates.test/v1/rates"
SECRET = "s3cr3t/+ &value"
PRIVATE = [
    *["127.0.0.1", "10.0.0.7", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.100.100.200"],
    *["0.0.0.0", "224.0.0.1", "168.63.129.16", "::1", "::", "fd00:ec2::254", "fe80::1", "fec0::1"],
    *["::ffff:10.0.0.7", "64:ff9b::a00:7", "2002:a00:7::", "::10.0.0.7"],
]


def trusting(**more):
    return target(trusted_domains=["rates.test"], **more)


@pytest.mark.parametrize("address", PRIVATE)
async def test_a_suggested_name_at_a_private_address_is_never_dialled(network, address):
    network.addresses["new.rates.test"] = [PUBLIC, address]
    fetched = await network.fetcher().get(trusting(), "https://new.rates.test/", "nobody")
    assert "private address" in fetched.error
    assert network.dialled == []


@pytest.mark.parametrize(
    "url",
    [
        "https://evil.test/",
        "https://notrates.test/",
        "https://rates.test.evil.test/",
        "https://api.rates.test@evil.test/",
        "https://evil.test/#.rates.test",
        "http://169.254.169.254/",
        "http://2130706433/",
        "http://[::1]/",
    ],
)
async def test_a_redirect_outside_the_trusted_domains_is_not_even_looked_up(network, api, url):
    api.routes["/v1/rates"] = redirect(url)
    assert "trusted_domains" in (await network.fetcher().get(trusting(), OWN, "operator")).error
    assert (network.looked_up, network.dialled) == (["api.rates.test"], [PUBLIC])


async def test_every_hop_is_guarded(network, api):
    api.routes["/v1/rates"] = redirect("https://cdn.rates.test/a")
    network.host("cdn.rates.test").routes["/a"] = redirect("https://inside.rates.test/")
    inside = network.host("inside.rates.test", "10.0.0.7")

    assert "private address" in (await network.fetcher().get(trusting(), OWN, "operator")).error
    assert (network.dialled, inside.asked) == ([PUBLIC, PUBLIC], [])

    await network.fetcher(allow_private=["10.0.0.0/24"]).get(trusting(), OWN, "operator")
    assert inside.paths == ["/"]


async def test_a_host_is_dialled_where_it_was_checked(network, api):
    def rebind(_):
        network.addresses["api.rates.test"] = ["10.0.0.7"]
        return redirect("/v2/rates")

    api.routes |= {"/v1/rates": rebind, "/v2/rates": rates()}

    assert (await network.fetcher().get(trusting(), OWN, "nobody")).status == 200
    assert (network.looked_up, network.dialled) == (["api.rates.test"], [PUBLIC, PUBLIC])
    assert "private address" in (await network.fetcher().get(trusting(), OWN, "nobody")).error


async def test_an_own_endpoint_on_loopback_opens_no_other_port(network):
    local = network.host("127.0.0.1")
    local.routes |= {"/a": redirect("/b"), "/b": redirect("http://127.0.0.1:2/")}
    url = "http://127.0.0.1:1/a"

    assert "private address" in (await network.fetcher().get(target(url), url, "operator")).error
    assert local.paths == ["/a", "/b"]


@pytest.mark.parametrize(
    "elsewhere",
    ["https://cdn.rates.test/x", "http://api.rates.test/x", "https://api.rates.test:8443/x"],
)
async def test_credentials_stay_at_the_source_s_own_origin(network, api, elsewhere):
    cdn = network.host("cdn.rates.test")
    api.routes["/v1/rates"] = redirect(elsewhere)
    headers = {"X-Key": "${KEY}", "X-Tenant": "acme", "Accept": "text/csv"}
    endpoint = OWN.replace("//", "//me:${KEY}@")
    source = trusting(endpoint=endpoint, headers=headers, environment={"KEY": SECRET})

    await network.fetcher().get(source, endpoint, "operator")

    home, away = (it.headers for it in [*api.asked, *cdn.asked])
    assert home["x-key"] == SECRET
    assert base64.b64decode(home["authorization"].split()[1]).decode() == f"me:{SECRET}"
    assert not {"x-key", "x-tenant", "authorization"} & set(away)
    assert away["accept"] == "text/csv"


@pytest.mark.parametrize(
    "url", ["https://cdn.rates.test/?q=${KEY}", "https://${KEY}.rates.test/", f"{OWN}?q=${{OTHER}}"]
)
async def test_a_suggestion_cannot_carry_a_variable_away(network, url):
    source = trusting(headers={"X-Key": "${KEY}"}, environment={"KEY": "k3y", "OTHER": "private"})
    assert (await network.fetcher().get(source, url, "nobody")).error
    assert network.looked_up == network.dialled == []


@pytest.mark.parametrize(
    ("secret", "url"),
    [(SECRET, f"cdn.rates.test/{quote(SECRET)}"), ("AbCdEf", "AbCdEf.rates.test")],
)
async def test_a_redirect_cannot_carry_a_secret_away(network, api, secret, url):
    api.routes["/v1/rates"] = redirect(f"https://{url}")
    source = trusting(headers={"X-Key": "${KEY}"}, environment={"KEY": secret})
    assert "secrets to another host" in (await network.fetcher().get(source, OWN, "operator")).error
    assert network.looked_up == ["api.rates.test"]


@pytest.mark.parametrize(
    "source",
    [
        {"endpoint": OWN + "?q=${KEY}"},
        {"endpoint": f"{OWN}?apiKey={quote(SECRET)}&keyword=gold"},
        {"endpoint": OWN.replace("//", f"//me:{quote(SECRET, safe='')}@")},
        {"headers": {"Authorization": "Bearer ${KEY}"}},
        {"headers": {"X-Api-Key": SECRET}},
    ],
)
async def test_no_result_holds_a_secret_even_if_the_server_repeats_it(network, api, source):
    echo = {
        "Link": f"</v2?x={quote(SECRET).lower()}&signature=theirs>; rel=sunset",
        "Sunset": SECRET,
    }
    api.routes["/v1/rates"] = redirect(f"/v2/rates?x={quote(SECRET, safe='')}")
    api.routes["/v2/rates"] = Answer(rates(), type=f"text/{SECRET}", headers=echo)
    source = trusting(environment={"KEY": SECRET}, **source)

    result = (await probe(network.fetcher(), source, source.in_force().endpoint, "operator")).result

    assert result.status == "healthy"
    assert "s3cr3t" not in result.model_dump_json() + repr(source.source)
    assert "theirs" not in result.model_dump_json()
    assert source.url(result.details.moved_to).params["x"] == SECRET


async def test_a_token_inside_a_whole_url_is_a_secret_too(network, api):
    token = "a1b2c3d4e5f6a7b8c9"
    api.routes |= {f"/v1/{token}": redirect(f"/v2/{token}"), f"/v2/{token}": rates()}
    source = target("${FEED}", {"FEED": f"https://api.rates.test/v1/{token}"})

    result = (await probe(network.fetcher(), source, "${FEED}", "operator")).result

    assert result.status == "healthy"
    assert token not in result.model_dump_json()


async def test_an_unset_variable_asks_nothing(network):
    source = target(headers={"X-Key": "${KEY}"})
    result = (await probe(network.fetcher(), source, OWN, "operator")).result
    assert (result.status, network.looked_up) == ("auth_required", [])
    assert "set KEY" in result.error


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
async def test_the_certificate_must_fit_the_name_although_an_address_is_dialled(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    named = ["-addext", "subjectAltName=DNS:right.test", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *named], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    async def loopback(_):
        return ["127.0.0.1"]

    transport = httpx.AsyncHTTPTransport(ssl.create_default_context(cafile=certificate))
    fetcher = Fetcher(DatasourcesSettings(), loopback, transport)
    with serving(tls) as provider:
        provider.routes["/"] = rates()
        urls = [f"https://{name}.test:{provider.server_port}/" for name in ("right", "wrong")]
        right, wrong = [await fetcher.get(target(url), url, "operator") for url in urls]

    assert right.status == 200
    assert "CERTIFICATE_VERIFY_FAILED" in wrong.error
    assert len(provider.asked) == 1
