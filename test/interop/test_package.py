"""The installed library and the package, as ROS 2 finds and loads them."""

import argparse
import re
import subprocess
import sys

import pytest
from ament_index_python import get_resource
from colcon_core.package_identification import get_package_identification_extensions
from colcon_recursive_crawl.package_discovery.recursive_crawl import RecursiveDiscoveryExtension

from harness import FAST_DDS, PETREL, find_library
from harness.isolation import ROOT

pytestmark = pytest.mark.petrel_only

LOAD_BY_NAME = """
import ctypes, os, _ctypes
library = ctypes.CDLL("librmw_petrel.so", os.RTLD_LOCAL | os.RTLD_NOW)
for name in "implementation_identifier", "serialization_format":
    print(ctypes.CFUNCTYPE(ctypes.c_char_p)((f"rmw_get_{name}", library))().decode())
_ctypes.dlclose(library._handle)
"""


def output_of(*command, **arguments):
    return subprocess.check_output(command, text=True, **arguments)


def rmw_functions(rmw):
    symbols = output_of("nm", "--dynamic", "--defined-only", find_library(rmw))
    return set(re.findall(r" T (rmw_\w+)", symbols))


def test_all_95_rmw_functions_are_exported():
    # Under a preload, one that is missing would silently resolve to Fast DDS.
    assert rmw_functions(PETREL) == rmw_functions(FAST_DDS)
    assert len(rmw_functions(PETREL)) == 95


@pytest.mark.parametrize("library", [PETREL, "petrel"])
def test_no_other_dds_is_linked(library):
    needed = re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "-d", find_library(library)))
    assert "libc.so.6" in needed
    assert [name for name in needed if re.search("fast|ddsc|cyclone", name)] == []


def test_the_library_loads_by_name_with_local_symbols(network):
    host = network.add_host("host")
    loaded = host.run([sys.executable, "-c", LOAD_BY_NAME], env={"LD_PRELOAD": ""})
    assert loaded.split() == [PETREL, "cdr"]


def test_the_ament_index_lists_the_introspection_type_supports():
    supports, _ = get_resource("rmw_typesupport", PETREL)
    assert {f"rosidl_typesupport_introspection_{language}" for language in ("c", "cpp")} <= set(
        supports.split(";")
    )


def test_colcon_finds_one_package_in_a_workspace(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/petrel").symlink_to(ROOT)
    arguments = argparse.Namespace(base_paths=[str(tmp_path)])
    crawler = RecursiveDiscoveryExtension()
    found = crawler.discover(
        args=arguments, identification_extensions=get_package_identification_extensions()
    )
    assert [(package.name, package.type) for package in found] == [(PETREL, "ros.ament_cmake")]
