"""RDS instances as real PostgreSQL servers, with TLS, passwords and snapshots. MiniStack keeps their settings."""

import os
import re
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

from sandbox.aws import pace
from sandbox.aws.addresses import host_name, new_address
from sandbox.aws.authorities import Authority
from sandbox.aws.backend import AwsError, Json
from sandbox.processes import wait_for

# Postgres refuses to run as root.
_USER = "nobody" if os.geteuid() == 0 else None
# As with rds.force_ssl, which is on by default.
_ACCESS = "local all rdsadmin trust\nlocal replication rdsadmin trust\nhostssl all all 127.0.0.0/8 scram-sha-256\n"
_SETTINGS = ("fsync=off", "jit=off", "ssl=on", "max_connections=400", "dynamic_shared_memory_type=mmap")


class Instance:
    def __init__(self, folder: Path, programs: Path, authority: Authority, *, master: str) -> None:
        self.address, self.master = new_address(), master
        self._folder, self._programs, self.data = folder, programs, folder / "data"
        folder.mkdir()
        self._certificate, self._key = folder / "certificate.pem", folder / "key.pem"
        self.certify(authority)
        own(folder)

    def certify(self, authority: Authority) -> None:
        identity = authority.issue(host_name(self.address))
        self._key.touch(mode=0o600)
        self._key.write_bytes(identity.key)
        self._certificate.write_bytes(identity.chain)

    def start(self) -> None:
        tls = (f"ssl_cert_file={self._certificate}", f"ssl_key_file={self._key}")
        options = [word for setting in (*_SETTINGS, *tls) for word in ("-c", setting)]
        with (self._folder / "log").open("ab") as log:
            self._server = subprocess.Popen(
                [self._programs / "postgres", "-D", self.data, "-h", self.address, "-k", self._folder, *options],
                user=_USER,
                cwd=self._folder,
                stderr=log,
            )
        is_ready = [str(self._programs / "pg_isready"), "--quiet", "--host", str(self._folder), "--user", "rdsadmin"]
        wait_for("Postgres", lambda: subprocess.call(is_ready) == 0, interval=0.1)

    def stop(self) -> None:
        self._server.send_signal(signal.SIGINT)
        self._server.wait()

    def restart(self) -> None:
        self.stop()
        time.sleep(pace.DATABASE_RESTART)
        self.start()

    def set_password(self, password: str) -> None:
        self.sql(f'ALTER ROLE "{self.master}" PASSWORD $password${password}$password$')

    def sql(self, statement: str) -> None:
        self.run("psql", f"--host={self._folder}", "--user=rdsadmin", "--dbname=postgres", f"--command={statement}")

    def copy_to(self, snapshot: Path) -> None:
        self.run("pg_basebackup", f"--host={self._folder}", "--user=rdsadmin", "--checkpoint=fast", f"-D{snapshot}")

    def run(self, program: str, *arguments: str) -> None:
        subprocess.run(
            [self._programs / program, *arguments], user=_USER, cwd=self._folder, check=True, stdout=subprocess.DEVNULL
        )


class Databases:
    def __init__(self, folder: Path, programs: Path, authority: Authority) -> None:
        self._folder, self._programs, self._authority = folder, programs, authority
        self._instances: dict[str, Instance] = {}
        self._masters: dict[str, str] = {}
        """For each snapshot."""

    def set_certificate(self, request: Json) -> Json:
        """New connections meet a certificate for the right name, which is RDS's only if it is `genuine`."""
        instance = self._instances[request["instance"]]
        instance.certify(self._authority if request["genuine"] else Authority("Someone else's root"))
        instance.sql("SELECT pg_reload_conf()")
        return {}

    def check(self, sent: dict[str, str]) -> None:
        if (name := sent.get("FinalDBSnapshotIdentifier")) in self._masters:
            raise AwsError("DBSnapshotAlreadyExists", f"Cannot create the snapshot because {name} already exists.")

    def amend(self, sent: dict[str, str], reply: str) -> str:
        """Carry out a call that MiniStack has accepted, and add to its reply."""
        id = sent.get("DBInstanceIdentifier", "")
        match sent["Action"]:
            case "CreateDBInstance":
                self._create(id, sent)
            case "RestoreDBInstanceFromDBSnapshot":
                self._restore(id, sent["DBSnapshotIdentifier"])
            case "ModifyDBInstance" if "MasterUserPassword" in sent:
                # RDS answers first, and changes the password soon after.
                change = self._instances[id].set_password
                threading.Timer(pace.PASSWORD_CHANGE, change, [sent["MasterUserPassword"]]).start()
            case "RebootDBInstance":
                threading.Thread(target=self._instances[id].restart, daemon=True).start()
            case "CreateDBSnapshot":
                self._take_snapshot(id, sent["DBSnapshotIdentifier"])
            case "DeleteDBInstance":
                if "FinalDBSnapshotIdentifier" in sent:
                    self._take_snapshot(id, sent["FinalDBSnapshotIdentifier"])
                self._instances[id].stop()
        return re.sub(r"<DBInstance>.*?</DBInstance>", self._with_address, reply, flags=re.S)

    def _with_address(self, described: re.Match[str]) -> str:
        address = host_name(self._instances[re.findall(r"<DBInstanceIdentifier>([^<]+)", described[0])[0]].address)
        return re.sub(
            r"<Address>[^<]*</Address>(\s*)<Port>\d+", rf"<Address>{address}</Address>\1<Port>5432", described[0]
        )

    def _create(self, id: str, sent: dict[str, str]) -> None:
        self._instances[id] = instance = Instance(
            self._folder / id, self._programs, self._authority, master=sent["MasterUsername"]
        )
        instance.run(
            "initdb", f"--pgdata={instance.data}", "--user=rdsadmin", "--encoding=UTF8", "--no-sync", "-Atrust"
        )
        (instance.data / "pg_hba.conf").write_text(_ACCESS)
        instance.start()
        # The master user is no superuser.
        instance.sql(f'CREATE ROLE "{instance.master}" LOGIN CREATEDB CREATEROLE')
        instance.sql(f'CREATE DATABASE "{sent["DBName"]}" OWNER "{instance.master}"')
        instance.set_password(sent["MasterUserPassword"])

    def _take_snapshot(self, id: str, name: str) -> None:
        (snapshot := self._folder / f"snapshot-{name}").mkdir(mode=0o700)
        own(snapshot)
        self._instances[id].copy_to(snapshot)
        self._masters[name] = self._instances[id].master

    def _restore(self, id: str, snapshot: str) -> None:
        self._instances[id] = instance = Instance(
            self._folder / id, self._programs, self._authority, master=self._masters[snapshot]
        )
        shutil.copytree(self._folder / f"snapshot-{snapshot}", instance.data)
        own(instance.data)
        instance.start()


def own(folder: Path) -> None:
    if _USER:
        for path in (folder, *folder.rglob("*")):
            shutil.chown(path, _USER)
