import socket
import threading

import uvicorn
from support import wait_for

from promptkit.serving import serve


def test_responses_are_not_delayed_on_a_socket_that_workers_share(monkeypatch):
    configs = []
    monkeypatch.setattr(
        uvicorn, "run", lambda app, **options: configs.append(uvicorn.Config(app, **options))
    )
    serve(lambda *_: None, "127.0.0.1", 0, lifespan="off", log_config=None)
    server = uvicorn.Server(configs[0])
    # Its protocol number is 0, so asyncio does not set TCP_NODELAY by itself.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with socket.create_connection(listener.getsockname()):
                wait_for(lambda: any(each.transport for each in server.server_state.connections))
                [connection] = server.server_state.connections
                accepted = connection.transport.get_extra_info("socket")
                assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        finally:
            server.should_exit = True
            thread.join(20)
