"""C++ code generation with the protoc that belongs to the target's libraries."""

def corecast_proto_library(name, srcs, deps = [], imports = [], grpc = False, **kwargs):
    """Generates and compiles messages, or with `grpc` only the service code, for `srcs`.

    Args:
      name: the cc_library to make.
      srcs: .proto files. Their paths within this package are their import and include paths.
      deps: C++ libraries of the imported files.
      imports: the imported .proto files, which lie under //proto.
      grpc: whether to generate service stubs in place of messages.
      **kwargs: passed to the cc_library.
    """
    stems = [src.removesuffix(".proto") + (".grpc" if grpc else "") for src in srcs]
    protoc, plugin = Label("//third_party:protoc"), Label("//third_party:grpc_cpp_plugin")
    output = "--grpc_out=$(RULEDIR) --plugin=protoc-gen-grpc=$(location %s)" % plugin if grpc else "--cpp_out=$(RULEDIR)"
    repository = Label("//proto").workspace_root or "."
    native.genrule(
        name = name + "_generate",
        # As `tools` they would be chosen for this machine, and not for the target.
        srcs = srcs + imports + [protoc, plugin],
        outs = [stem + suffix for stem in stems for suffix in [".pb.cc", ".pb.h"]],
        cmd = "$(location {0}) -I{1}/{2} -I{1}/proto {3} {4}".format(
            protoc,
            repository,
            native.package_name(),
            output,
            " ".join(srcs),
        ),
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".pb.cc" for stem in stems],
        hdrs = [stem + ".pb.h" for stem in stems],
        includes = ["."],
        deps = deps + [Label("//third_party:grpc" if grpc else "//third_party:protobuf")],
        **kwargs
    )
