"""A Flask app that keeps each query's status in a table of its own. Needs SQLAlchemy.

Beside `deskbell consumer` in this folder: flask --app queries_app run
"""

from pathlib import Path

from flask import Flask, abort, g, request
from sqlalchemy import create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, sessionmaker

from deskbell import Parser, ask

app = Flask(__name__)
engine = create_engine(f"sqlite:///{Path(__file__).with_name('queries.db')}")
Session = sessionmaker(engine)


class Base(DeclarativeBase):
    pass


class Query(Base):
    __tablename__ = "queries"
    run_id: Mapped[str] = mapped_column(primary_key=True)
    thread_id: Mapped[str]
    user_id: Mapped[int]
    status: Mapped[str]
    message: Mapped[str]
    file_name: Mapped[str | None]
    response: Mapped[str | None]


Base.metadata.create_all(engine)


class Recorded(Parser):
    def status_update(self, status, run_id, thread_id, message=None, file_path=None, file_name=None, response=None):
        with Session.begin() as session:
            if status == "new":  # inside the request, so the user is known
                query = Query(run_id=run_id, thread_id=thread_id, message=message, file_name=file_name)
                query.user_id = g.user_id
                session.add(query)
            else:
                query = session.get_one(Query, run_id)
            query.status, query.response = status, response


@app.before_request
def load_user():
    g.user_id = 1  # your login goes here


@app.post("/queries")
def create_query():
    return {"id": ask(request.form["message"], Recorded(), request.files.get("file")).id}, 202


@app.get("/queries/<run_id>")
def read_query(run_id):
    with Session() as session:
        query = session.get(Query, run_id)
        if query is None or query.user_id != g.user_id:
            abort(404)
        return {"status": query.status, "response": query.response, "file_name": query.file_name}
