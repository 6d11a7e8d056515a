"""People, through a real stack."""

import io
import json
import shutil
from urllib.parse import quote

import onnx
import pytest
from PIL import Image, ImageFilter

from tests.support.stack import Stack, eventually, shared
from tests.vision.support import another_shot, enrol, form, names, sample, saved, scene

SUBJECTS = "/v1/vision/subjects"


@pytest.fixture(scope="module")
def running(tmp_path_factory, pack):
    with Stack(
        tmp_path_factory.mktemp("home"), "ingress,vision", {"vision": {"face_model": str(pack)}}
    ) as stack:
        yield stack


@pytest.fixture
def stack(running):
    for subject in running.get(SUBJECTS).json["subjects"]:
        running.request("DELETE", f"{SUBJECTS}/{quote(subject['name'], safe='')}")
    return running


def loaded(stack):
    return {
        one["role"]: one["device"] for one in stack.get("/v1/vision/status").json["models"] if one["device"]
    }


def test_an_empty_register_loads_no_model_and_people_need_only_faces(stack):
    assert stack.post("/v1/vision/check", saved(sample("group"))).json == {"ok": True, "hits": []}
    assert loaded(stack) == {}
    enrol(stack, "Ada", sample("astronaut"))
    names(stack, sample("group"))
    assert list(loaded(stack)) == ["faces"]


def test_the_commands_enrol_check_list_rename_and_forget(stack, tmp_path):
    first, second = tmp_path / "first.jpg", tmp_path / "second.png"
    sample("astronaut").save(first)
    another_shot(sample("astronaut")).save(second)
    assert "non-commercial" in stack.cli("vision", "enroll", "Ada", first, "--kind", "person").stderr

    printed = json.loads(stack.cli("vision", "check", "--json", second).stdout)
    assert 0.6 < printed["hits"][0].pop("score") < 1
    hit = {"name": "Ada", "kind": "person", "confidence": "certain", "scope": "private"}
    assert printed == {"ok": True, "hits": [hit]}

    stack.cli("vision", "enroll", "ada", first, second)
    stack.cli("vision", "rename", "ADA", "Zoë / {x} 100%")
    (subject,) = json.loads(stack.cli("vision", "list", "--json").stdout)["subjects"]
    assert (subject["name"], subject["asked_by"], len(subject["references"])) == (
        "Zoë / {x} 100%",
        "owner",
        2,
    )
    assert "(public)" in stack.cli("vision", "rename", "Zoë / {x} 100%", "--scope", "public").stdout
    assert stack.cli("vision", "check", "--public", tmp_path).stdout.count("Zoë") == 2

    assert "backups" in stack.cli("vision", "forget", "Zoë / {x} 100%").stdout
    assert "no match" in stack.cli("vision", "check", second).stdout
    assert "Nothing is enrolled as Ada" in stack.cli("vision", "forget", "Ada", check=False).stderr


def test_a_folder_of_folders_is_enrolled_past_its_bad_files(stack, tmp_path):
    for name, image in {
        "Ada/1.JPG": sample("astronaut"),
        "Ada/2.jpg": sample("cup"),
        "Bo/1.jpg": sample("group"),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        image.save(tmp_path / name)
    (tmp_path / "Ada/._1.JPG").write_bytes(b"a Mac's hidden twin")
    done = stack.cli("vision", "enroll-folder", tmp_path, "--json", check=False)
    report = json.loads(done.stdout)
    assert (done.returncode, report["added"]) == (1, 1)
    assert [one["code"] for one in report["refused"]] == ["no_face", "several_faces"]
    assert (
        json.loads(stack.cli("vision", "enroll-folder", tmp_path, "--json", check=False).stdout)["added"] == 0
    )


@pytest.mark.parametrize(
    ("image", "code", "reason"),
    [
        (lambda: sample("rocket"), "no_face", "No face"),
        (lambda: sample("group"), "several_faces", "6 faces"),
        (lambda: sample("astronaut").resize((140, 140)), "poor_face", "too small"),
        (lambda: sample("astronaut").filter(ImageFilter.GaussianBlur(4.5)), "poor_face", "blurred"),
    ],
)
def test_an_unfit_photo_is_refused_with_the_reason(stack, image, code, reason):
    reply = enrol(stack, "Ada", image())
    assert (reply.status, reply.error["code"]) == (422, code)
    assert reason in reply.error["message"]
    assert stack.get(SUBJECTS).json == {"subjects": []}


def test_a_dogs_face_is_no_person(stack):
    dogs = [Image.open(file) for file in sorted(shared("images/subjects/dog5").iterdir())]
    assert {enrol(stack, "Rex", dog).error["code"] for dog in dogs} == {"no_face", "poor_face"}
    enrol(stack, "Ada", sample("astronaut"))
    assert [names(stack, dog) for dog in dogs] == [[]] * len(dogs)


def test_a_picked_face_is_named_in_its_place_whichever_way_the_photo_lies(stack):
    enrol(stack, "Leftmost", sample("group"), face=1)
    enrol(stack, "Rightmost", sample("group"), face=6)
    assert enrol(stack, "Nobody", sample("group"), face=7).error["code"] == "no_such_face"
    mirrored = another_shot(sample("group"))
    regions = stack.post("/v1/vision/check?boxes=true", saved(mirrored)).json["regions"]
    in_order = [one["hit"] and one["hit"]["name"] for one in sorted(regions, key=lambda one: one["box"][0])]
    assert in_order == ["Rightmost", None, None, None, None, "Leftmost"]
    for degrees in (90, 180, 270):
        assert names(stack, mirrored.rotate(degrees, expand=True)) == ["Leftmost", "Rightmost"]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_small_face_is_found_in_a_photo_that_lies_sideways(stack, degrees):
    enrol(stack, "Ada", sample("astronaut"))
    assert names(stack, scene((sample("astronaut"), 900, 300, 260)).rotate(degrees, expand=True)) == ["Ada"]


def test_a_close_up_a_panorama_and_50_megapixels_are_recognised(stack):
    enrol(stack, "Ada", sample("astronaut"))
    assert names(stack, sample("astronaut").crop((170, 55, 280, 185)).resize((880, 1040))) == ["Ada"]
    assert names(stack, scene((sample("astronaut"), 900, 300, 500)).resize((8660, 5773), 0)) == ["Ada"]
    assert names(stack, scene((sample("astronaut"), 900, 200, 320), size=(4000, 800))) == ["Ada"]


@pytest.mark.parametrize("size", [(1, 1), (5000, 1), (20, 2500), (41, 2500)])
def test_a_dot_or_a_strip_is_a_miss_not_a_crash(stack, size):
    enrol(stack, "Ada", sample("astronaut"))
    assert names(stack, Image.new("RGB", size)) == []


def test_one_face_under_two_names_is_warned_of_and_never_certain(stack):
    enrol(stack, "Ada", sample("astronaut"))
    (warning,) = enrol(stack, "Twin", another_shot(sample("astronaut"))).json["warnings"]
    assert warning["code"] == "matches_another"
    assert "Ada" in warning["message"]
    (hit,) = stack.post("/v1/vision/check", saved(sample("astronaut"))).json["hits"]
    assert (hit["name"], hit["confidence"]) == ("Ada", "possible")


def test_a_reference_of_someone_else_is_warned_of_and_can_be_removed(stack):
    enrol(stack, "Ada", sample("astronaut"))
    reply = stack.post(f"{SUBJECTS}/Ada/references", **form(saved(sample("group")), face=2)).json
    assert [one["code"] for one in reply["warnings"]] == ["unlike_the_others"]
    wrong = f"{SUBJECTS}/Ada/references/{reply['subject']['references'][1]['id']}"
    assert Image.open(io.BytesIO(stack.get(wrong).body)).format == "JPEG"
    stack.request("DELETE", wrong)
    assert (names(stack, sample("group")), names(stack, sample("astronaut"))) == ([], ["Ada"])
    assert stack.post(f"{SUBJECTS}/Bo/references", saved(sample("astronaut"))).status == 404


def test_one_bad_image_does_not_cost_the_others_their_hits(stack):
    enrol(stack, "Ada", sample("astronaut"))
    good = saved(sample("astronaut"))
    reply = stack.post("/v1/vision/check", **form(b"text", good, bytes(21 * 2**20), good)).json
    assert [hit["name"] for hit in reply["hits"]] == ["Ada"]
    assert [(one["image"], one["code"]) for one in reply["unchecked"]] == [(0, "bad_image"), (2, "too_large")]


def test_bad_requests_get_a_typed_refusal_and_the_worker_lives_on(stack):
    enrol(stack, "Ada", sample("astronaut"))
    good, worker = saved(sample("astronaut")), stack.child("vision").pid
    replies = [
        stack.post("/v1/vision/check", good[: len(good) // 2]),
        stack.post("/v1/vision/check", bytes(20 * 2**20 + 1)),
        stack.post("/v1/vision/check", saved(Image.new("1", (20_000, 20_000)), "PNG")),
        stack.post("/v1/vision/check", b""),
        stack.post("/v1/vision/check", form(good)["body"][:-40], headers=form()["headers"]),
        stack.post("/v1/vision/check", b"x", headers={"Content-Type": "multipart/form-data"}),
        stack.post("/v1/vision/check", **form(*[b"x"] * 33)),
        enrol(stack, "\x00", sample("astronaut")),
        enrol(stack, "Bo", sample("astronaut"), kind="ghost"),
        enrol(stack, "Ada", sample("astronaut"), kind="animal"),
        enrol(stack, "Ada", sample("astronaut"), scope="public"),
    ]
    assert [(reply.status, reply.error["code"]) for reply in replies] == [
        (422, "bad_image"),
        (413, "too_large"),
        (413, "too_many_pixels"),
        (400, "no_image"),
        *[(400, "bad_request")] * 2,
        (413, "too_many_images"),
        *[(400, "bad_request")] * 2,
        *[(409, "conflict")] * 2,
    ]
    assert (names(stack, good), stack.child("vision").pid) == (["Ada"], worker)


def test_a_second_worker_sees_each_change_at_once(stack):
    second = stack.spawn("worker", "vision")
    eventually(lambda: stack.log.count("part=vision event=ready") == 2, timeout=90)
    enrol(stack, "Ada", sample("astronaut"))
    assert [names(stack, sample("astronaut")) for _ in range(4)] == [["Ada"]] * 4
    stack.request("DELETE", f"{SUBJECTS}/Ada")
    assert [names(stack, sample("astronaut")) for _ in range(4)] == [[]] * 4
    second.terminate()
    second.wait()


def test_a_missing_model_is_unavailable_and_another_embeds_the_register_anew(stack, pack, tmp_path):
    enrol(stack, "Ada", sample("astronaut"))
    sample("astronaut").save(photo := tmp_path / "photo.jpg")
    config = {"vision": {"face_model": str(other := tmp_path / "other")}}
    env = {"CLAWYARD_DATABASE_URL": f"sqlite:///{stack.home}/clawyard.db", "HOME": str(tmp_path)}
    with Stack(tmp_path / "home", "ingress,vision", config, env) as changed:
        done = changed.cli("vision", "check", "--json", photo, check=False)
        assert (done.returncode, json.loads(done.stdout)["error"]) == (1, "model_missing")
        assert "vision.face_model" in done.stderr
        assert "is not a folder" in changed.cli("vision", "status").stdout
        assert not (tmp_path / ".insightface").exists()

        # This model's vectors point the opposite way, so the old ones would match nobody.
        model = onnx.load(shutil.copytree(pack, other) / "w600k_mbf.onnx")
        model.graph.node.append(onnx.helper.make_node("Neg", [model.graph.output[0].name], ["negated"]))
        model.graph.output[0].name = "negated"
        onnx.save(model, other / "w600k_mbf.onnx")
        assert names(changed, another_shot(sample("astronaut"))) == ["Ada"]
    assert names(stack, another_shot(sample("astronaut"))) == ["Ada"]
