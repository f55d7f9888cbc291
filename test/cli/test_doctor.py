import cv2

from gfm_ros.io.images import encode_jpeg
from support import gfm, renders, shared


def test_a_sound_set_up_and_store_pass(store):
    assert "problem" not in gfm("doctor", "--store", store.path).stdout


def test_a_poor_capture_is_told_what_to_change(tmp_path):
    image = renders(1)[0]
    far = cv2.copyMakeBorder(cv2.resize(image, None, fx=0.45, fy=0.45), 132, 132, 176, 176, cv2.BORDER_REFLECT)
    for name, pixels in (("far", far), ("shaken", cv2.blur(far, (15, 1)))):
        (tmp_path / f"{name}.jpg").write_bytes(encode_jpeg(pixels))
    told = gfm("doctor", tmp_path, "--model", "torreya-sim", code=1).stdout
    for advice in ("1 of 2 frames are blurred", "no capture time", "no position fix", "of the distance"):
        assert advice in told


def test_an_edited_drone_photo_and_the_range_of_its_lens():
    told = gfm("doctor", shared("samples/drone_photos"), "--model", "torreya-sim", "--crop", "torreya", code=1).stdout
    assert "1 of 2 frames were saved by an editor" in told
    assert "keep within 0.8 m" in told
