import json
import shutil
import sys
import threading

import pytest
from source_support import copies, skill_text, web_server, zipped
from support import codes, wait_for, write, write_skill

from promptkit import ConfigError, Kit
from promptkit.kit import engine_of
from promptkit.sources import polled

TEA = zipped({"tea/SKILL.md": skill_text("tea"), "tea/note.md": "Leaves."})


@pytest.fixture
def s3(monkeypatch):
    """A client of a local S3 with the bucket "team"."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    variables = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    client = boto3.Session().client("s3", endpoint_url=endpoint)
    client.create_bucket(Bucket="team")
    yield client
    server.stop()


def test_a_bucket_loads_reloads_and_survives_an_outage(s3, cli, caplog):
    def put(key, text):
        s3.put_object(Bucket="team", Key=key, Body=text)

    def reads():
        return caplog.text.count("GET /team/skills/")

    caplog.set_level("INFO", "werkzeug")
    for marker in ("skills/", "skills/tea/", "skills/empty/", "skills/tea/docs", "skills-old/x"):
        put(marker, "")
    put("skills/tea/SKILL.md", skill_text("tea", "One."))
    put("skills/tea/docs/[a] *.md", "Leaves.")
    put("skills/packed.skill", zipped({"SKILL.md": skill_text("packed")}))
    kit = Kit.load("s3://team/skills")
    assert (list(kit.skills), kit.diagnostics, reads()) == (["tea", "packed"], (), 3)
    listed = json.loads(cli("list", "--json", "--skills", "s3://team/skills/").out)
    assert len(listed["skills"]) == 2
    caplog.clear()
    put("skills/tea/SKILL.md", skill_text("tea", "Two."))
    put("skills/bad/SKILL.md", "Text.")
    kit.reload()
    kit.reload()
    assert (kit.skills["tea"].instructions, reads()) == ("Two.", 2)
    assert kit.skills["tea"].read_resource("docs/[a] *.md") == "Leaves."
    assert kit.diagnostics[0].location == "s3://team/skills/bad/SKILL.md:1"
    assert list(Kit.load("s3://team/skills/packed.skill").skills) == ["packed"]
    assert list(Kit.load("zip://::s3://team/skills/packed.skill").skills) == ["packed"]
    with pytest.raises(ConfigError, match="s3://team/other: nothing is there"):
        Kit.load("s3://team/other")
    for each in s3.list_objects_v2(Bucket="team")["Contents"]:
        s3.delete_object(Bucket="team", Key=each["Key"])
    s3.delete_bucket(Bucket="team")
    kit.reload()
    assert "tea" in kit.skills and "source-failed" in codes(kit)


def test_any_file_system_is_polled(tmp_path):
    folder = write_skill(tmp_path / "skills", "tea").parent.parent
    kit = Kit.load(folder.as_uri(), reload=True, poll_interval=0.1)
    write_skill(folder, "coffee")
    shutil.rmtree(folder / "tea")
    wait_for(lambda: list(kit.skills) == ["coffee"])


def test_an_emptied_cache_folder_takes_no_skill_away(tmp_path):
    write_skill(tmp_path / "remote", "tea")
    local = write_skill(tmp_path / "local", "a").parent.parent
    kit = Kit.load([(tmp_path / "remote").as_uri(), local], reload=True, cache="cache")
    shutil.rmtree("cache")
    write_skill(local, "b")
    wait_for(lambda: "b" in kit.skills)
    assert "tea" in kit.skills
    kit.reload()
    assert kit.skills["tea"].path.exists()


def test_a_signed_link_loads_and_its_secret_is_never_shown(cli, caplog):
    answers = [TEA]
    with web_server(lambda request: answers[-1]) as host:
        url = f"http://ada:hunter2@{host}/download?id=7&token=hunter3"
        kit = Kit.load(url)
        assert kit.skills["tea"].read_resource("note.md") == "Leaves."
        earlier = kit.skills
        kit.reload()
        assert kit.skills is earlier and len(copies()) == 2
        answers.append(403)
        kit.reload()
        said = [*map(str, kit.diagnostics), *cli("list", "--skills", url)[1:], caplog.text]
        assert "403" in said[0] and said[0].startswith(f"http://{host}/download:1")
        assert "tea" in kit.skills and "hunter" not in "".join(said)
        with pytest.raises(ConfigError, match="403"):
            Kit.load(url.replace("hunter3", "anothers"))


def test_two_urls_that_differ_only_in_their_query_stay_apart():
    def answer(request):
        return zipped({"SKILL.md": skill_text(request.path[-1])})

    with web_server(answer) as host:
        kit = Kit.load([f"http://{host}/get.zip?id={name}" for name in "ab"])
        live = engine_of(kit).live
        assert (list(kit.skills), live.has_changed()) == (["a", "b"], False)


@pytest.mark.parametrize(
    ("body", "cause"), [(b"<!DOCTYPE html>", "it is a web page"), (b"x" * 2000, "1,000 bytes")]
)
def test_what_is_no_library_is_refused(body, cause, monkeypatch):
    monkeypatch.setattr("promptkit._base.files.MAX_SOURCE_BYTES", 1000)
    with web_server(lambda request: body) as host, pytest.raises(ConfigError, match=cause):
        Kit.load(f"http://{host}/team/skills")


def test_a_raw_file_takes_its_name_from_its_folder():
    with web_server(lambda request: b"---\ndescription: Brews.\n---\nSteep.") as host:
        assert list(Kit.load(f"http://{host}/main/tea/SKILL.md").skills) == ["tea"]


def test_a_remote_folder_over_a_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("promptkit._base.files.MAX_SOURCE_ENTRIES", 2)
    for name in "abc":
        write(tmp_path / "skills" / name, "")
    with pytest.raises(ConfigError, match="more than 2 files"):
        Kit.load((tmp_path / "skills").as_uri())


@pytest.mark.parametrize(
    ("missing", "url", "advice"),
    [
        ("fsspec", "memory://skills", r'pip install "\.\[fsspec\]"'),
        ("s3fs", "s3://team/skills", r'pip install "\.\[s3\]"'),
        ("gcsfs", "gs://team/skills", "pip install gcsfs"),
        ("nothing", "s4://team/skills", 'knows no "s4"'),
    ],
)
def test_a_missing_package_gives_the_command(monkeypatch, missing, url, advice):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(ConfigError, match=advice):
        Kit.load(url)


def test_a_link_is_reported_and_a_folder_that_cannot_be_listed_fails_the_fetch(
    tmp_path, monkeypatch
):
    from fsspec.implementations.local import LocalFileSystem

    tea = write_skill(tmp_path / "skills/team", "tea").parent
    (tea / "secret.md").symlink_to(write(tmp_path / "secret.md", "SECRET"))
    kit, real = Kit.load((tmp_path / "skills").as_uri()), LocalFileSystem.ls
    assert (kit.skills["tea"].resources, codes(kit)) == ((), ["bad-entry"])

    def ls(self, path, **options):
        if path.endswith("tea"):
            raise PermissionError("denied")
        return real(self, path, **options)

    monkeypatch.setattr(LocalFileSystem, "ls", ls)
    kit.reload()
    assert "tea" in kit.skills and "denied" in kit.diagnostics[0].message


@pytest.mark.parametrize("damaged", [None, b"", b'{"error": "busy"}'])
@pytest.mark.parametrize(
    ("path", "good"),
    [("team.zip", TEA), ("download", TEA), ("tea/SKILL.md", skill_text("tea").encode())],
    ids=["archive", "unnamed archive", "raw file"],
)
def test_a_bad_download_leaves_the_last_good_version_for_the_next_start(path, good, damaged):
    served = [good]
    with web_server(lambda request: served[-1]) as host:
        Kit.load(f"http://{host}/{path}?token=one")
        served.append(good[:30] if damaged is None else damaged)
        for _ in range(2):
            kit = Kit.load(f"http://{host}/{path}?token=one")
            assert "tea" in kit.skills and "last good version" in kit.diagnostics[0].message
        assert not Kit.load(f"http://{host}/{path}?token=two").skills


def test_a_start_with_copies_waits_briefly_and_for_all_sources_at_once(monkeypatch):
    answering, asked = threading.Event(), set()

    def answer(request):
        asked.add(request.path)
        answering.wait(60)
        return zipped({"SKILL.md": skill_text(request.path[1])})

    with web_server(answer) as host:
        urls = [f"http://{host}/{name}.zip" for name in "abc"]
        answering.set()
        Kit.load(urls)
        answering.clear()
        asked.clear()
        monkeypatch.setattr(polled, "START_SECONDS", 1)
        kit = Kit.load(urls)
        answering.set()
        assert (list(kit.skills), len(asked)) == (["a", "b", "c"], 3)
        assert codes(kit) == ["source-failed"] * 3


@pytest.mark.parametrize("is_exempt", [False, True])
def test_a_link_is_fetched_through_the_proxy_that_the_environment_names(monkeypatch, is_exempt):
    with (
        web_server(lambda request: zipped({"SKILL.md": skill_text("direct")})) as host,
        web_server(lambda request: TEA) as proxy,
    ):
        monkeypatch.setenv("http_proxy", f"http://{proxy}")
        monkeypatch.setenv("no_proxy", "127.0.0.1" if is_exempt else "")
        assert list(Kit.load(f"http://{host}/a.zip").skills) == ["direct" if is_exempt else "tea"]
