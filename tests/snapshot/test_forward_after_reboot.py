from harness.ports import Forward
from session.test_forward import hello, serve


def test_a_forward_brings_back_a_session_and_its_server(open_session, host, storage):
    session = serve(open_session(*storage))
    session("pause", "--hibernate")
    host.reboot()
    forward = Forward(session, "0:8000")
    assert hello(forward) == b"hello"
    session.call("close")
    assert forward.wait()[0] == 0
