"""Keystores for tests and the benchmark, made by the script `keystore`."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

_ORIGIN = "_WITH_ORIGIN_AUTHENTICATION"
_LAYERS = ("rtps", "discovery", "liveliness", "metadata", "data")

# SROS2's default, then every layer in each kind, and each of the inner layers alone.
GOVERNANCES: dict[str, dict[str, str]] = {
    "default": {},
    "sign": dict.fromkeys(_LAYERS, "SIGN"),
    "encrypt": dict.fromkeys(_LAYERS, "ENCRYPT"),
    "sign-origin": dict.fromkeys(_LAYERS, "SIGN" + _ORIGIN) | {"data": "NONE"},
    "encrypt-origin": dict.fromkeys(_LAYERS, "ENCRYPT" + _ORIGIN) | {"data": "ENCRYPT"},
    "payload-only": dict.fromkeys(_LAYERS, "NONE") | {"data": "ENCRYPT"},
    "submessage-only": {"rtps": "NONE", "data": "NONE"},
}


def _run(*arguments: str | Path, **settings: str) -> None:
    words = [f"{name}={value}" for name, value in settings.items()]
    subprocess.run([Path(__file__).with_name("keystore"), *arguments, *words], check=True)


@dataclass(frozen=True)
class Enclave:
    folder: Path

    def ros_variables(self, strategy: str = "Enforce") -> dict[str, str]:
        return {
            "ROS_SECURITY_ENABLE": "true",
            "ROS_SECURITY_STRATEGY": strategy,
            "ROS_SECURITY_KEYSTORE": str(self.folder.parents[1]),
            "ROS_SECURITY_ENCLAVE_OVERRIDE": f"/{self.folder.name}",
        }

    def cyclone_variables(self) -> dict[str, str]:
        def plugin(tag: str, library: str, name: str, **files: str) -> str:
            paths = "".join(f"<{k}>file:{self.folder / v}</{k}>" for k, v in files.items())
            entries = f'initFunction="init_{name}" finalizeFunction="finalize_{name}"'
            return f'<{tag}><Library path="dds_security_{library}" {entries}/>{paths}</{tag}>'

        plugins = [
            plugin(
                "Authentication",
                "auth",
                "authentication",
                IdentityCA="identity_ca.cert.pem",
                IdentityCertificate="cert.pem",
                PrivateKey="key.pem",
            ),
            plugin(
                "AccessControl",
                "ac",
                "access_control",
                PermissionsCA="permissions_ca.cert.pem",
                Governance="governance.p7s",
                Permissions="permissions.p7s",
            ),
            plugin("Cryptographic", "crypto", "crypto"),
        ]
        return {"CYCLONEDDS_URI": f"<Security>{''.join(plugins)}</Security>"}


class Keystore:
    def __init__(self, folder: Path, **settings: str) -> None:
        self.folder = folder
        _run("authority", folder, **settings)

    def enclave(self, name: str, **settings: str) -> Enclave:
        _run("enclave", self.folder, name, **settings)
        return Enclave(self.folder / "enclaves" / name)

    def revoke(self, enclave: Enclave) -> bytes:
        """Returns the revocation list."""
        _run("revoke", self.folder, enclave.folder.name)
        return (self.folder / "crl.pem").read_bytes()
