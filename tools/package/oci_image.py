"""Makes an OCI image layout of one layer for each processor.

usage: oci_image.py FOLDER VERSION ARCH=LAYER.tar.gz...

The tag VERSION is an index of all processors' images, and VERSION-ARCH is one of them.
"""

import gzip
import hashlib
import json
import os
import sys
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

MEDIA = "application/vnd.oci.image."
Json = dict[str, Any]


def digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def add_blob(folder: Path, kind: str, data: bytes) -> Json:
    """Returns its descriptor."""
    (folder / "blobs" / digest(data).replace(":", "/")).write_bytes(data)
    return {"mediaType": MEDIA + kind, "digest": digest(data), "size": len(data)}


def listing(kind: str, **fields: object) -> bytes:
    return json.dumps({"schemaVersion": 2, "mediaType": MEDIA + kind, **fields}).encode()


def add_image(folder: Path, version: str, arch: str, layer: bytes) -> Json:
    platform = {"os": "linux", "architecture": arch}
    made = datetime.fromtimestamp(int(os.environ["SOURCE_DATE_EPOCH"]), timezone.utc)
    labels = {"title": "Corecast", "version": version, "licenses": "Apache-2.0"}
    config = {
        **platform,
        "created": made.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "rootfs": {"type": "layers", "diff_ids": [digest(gzip.decompress(layer))]},
        # The user is root, because a container gives no other user its capabilities.
        "config": {
            "Entrypoint": ["corecastd"],
            "Env": ["PATH=/usr/bin"],
            "ExposedPorts": {"7463/tcp": {}, "7464/tcp": {}},
            "Labels": {"org.opencontainers.image." + key: text for key, text in labels.items()},
        },
    }
    manifest = listing(
        "manifest.v1+json",
        config=add_blob(folder, "config.v1+json", json.dumps(config).encode()),
        layers=[add_blob(folder, "layer.v1.tar+gzip", layer)],
    )
    return add_blob(folder, "manifest.v1+json", manifest) | {"platform": platform}


def make_layout(folder: Path, version: str, layers: dict[str, str]) -> None:
    (folder / "blobs/sha256").mkdir(parents=True)
    tags = {
        f"{version}-{arch}": add_image(folder, version, arch, Path(layer).read_bytes())
        for arch, layer in layers.items()
    }
    index = listing("index.v1+json", manifests=list(tags.values()))
    tags[version] = add_blob(folder, "index.v1+json", index)
    tagged = [
        descriptor | {"annotations": {"org.opencontainers.image.ref.name": tag}}
        for tag, descriptor in tags.items()
    ]
    (folder / "index.json").write_bytes(listing("index.v1+json", manifests=tagged))
    (folder / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))


if __name__ == "__main__":
    make_layout(Path(sys.argv[1]), sys.argv[2], dict(word.split("=", 1) for word in sys.argv[3:]))
