"""One user's boxes, by the hundred."""

from harness.crowd import Crowd


def test_200_boxes_run_at_once_answer_from_their_own_project_and_stop_clean(user):
    crowd = Crowd(user, 200)
    crowd.start()
    crowd.ask()
    crowd.stop()
