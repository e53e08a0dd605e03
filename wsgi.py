"""For any WSGI server, such as `gunicorn --worker-class gevent wsgi:app`."""

from deskbell import create_app

app = create_app()
