"""A database as a real Argo controller left it, on a server from `tests.support.databases`."""

import json
import uuid
from contextlib import closing
from pathlib import Path

from reconciler.conf import Settings
from reconciler.conf.database_urls import parse_address

RECORDINGS = Path(__file__).parents[1] / "argo_database" / "recordings"
ARCHIVE, NODES = "argo_archived_workflows", "argo_workflows"


class ArgoDatabase:
    """With a version it has that one's tables. Without, a controller is to make them."""

    def __init__(self, server, version="v4.1.2", name=None):
        self.server, self.name = server, name or server.new_database()
        self.url = server.url(self.name)
        if version:
            self.recording = json.loads((RECORDINGS / f"{version}.{server.scheme}.json").read_text())
            for statement in self.recording["schema"]:
                self.run(statement)
            self.insert("schema_history", self.recording["rows"]["schema_history"])

    @property
    def env(self):
        return {"REFLOAT_ARGO_DATABASE_URL": self.url}

    def settings(self, query="", **others):
        return Settings(argo_database_url=parse_address(self.url + query), **others)

    def run(self, statement, values=None):
        with closing(self.server.connect(self.name)) as connection, connection.cursor() as cursor:
            cursor.execute(statement, values)
            return list(cursor.fetchall()) if cursor.description else None

    def insert(self, table, rows):
        statement = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES ({', '.join(['%s'] * len(rows[0]))})"
        with closing(self.server.connect(self.name)) as connection, connection.cursor() as cursor:
            cursor.executemany(statement, [list(row.values()) for row in rows])

    def row(self, name, change=lambda workflow: None, **columns):
        """A recorded row of the archive as another run. `change` edits its document."""
        recorded, uid = self.recording["rows"][ARCHIVE][0], columns.get("uid") or str(uuid.uuid4())
        row = recorded | {"uid": uid, "name": name} | columns
        workflow = json.loads(recorded["workflow"].replace(recorded["name"], name))
        workflow["metadata"] |= {"uid": uid, "namespace": row["namespace"]}
        change(workflow)
        return row | {"workflow": columns.get("workflow") or json.dumps(workflow)}

    def offload(self, kube, name, version="fnv:1"):
        """Move a workflow's nodes here, as a controller would."""
        workflow = kube.get("Workflow", name)
        row = {"clustername": "default", "uid": workflow["metadata"]["uid"], "namespace": kube.namespace}
        self.insert(NODES, [row | {"version": version, "nodes": json.dumps(workflow["status"]["nodes"])}])
        kube.patch("Workflow", name, {"status": {"nodes": None, "offloadNodeStatusVersion": version}})
        return workflow["status"]["nodes"]

    def persistence(self, kube):
        """The controller's setting of that name. It makes the Secret that the setting names."""
        account = {"username": self.server.user, "password": self.server.password}
        secret = {"metadata": {"name": "argo-database"}, "stringData": account}
        kube.plane.request("POST", f"/api/v1/namespaces/{kube.namespace}/secrets", secret)
        place = {"host": "127.0.0.1", "port": self.server.port, "database": self.name, "tableName": NODES}
        place["userNameSecret"] = {"name": "argo-database", "key": "username"}
        place["passwordSecret"] = {"name": "argo-database", "key": "password"}
        if self.server.scheme == "postgresql":
            place |= {"ssl": True, "sslMode": "disable"}
        return {"archive": True, "nodeStatusOffLoad": True, self.server.scheme: place}
