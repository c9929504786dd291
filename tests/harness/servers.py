"""Servers that are built from Debian's sources, with debug info, on first use."""
import os
import shutil

from harness import BUILD, run, unpacked


def built_redis():
    """The folder that has redis-server and redis-cli."""
    folder = BUILD / "redis"
    if not (folder / "src/redis-cli").exists():
        shutil.copytree(unpacked("redis:source"), folder, dirs_exist_ok=True)
        run("make", f"-j{os.cpu_count()}", "-C", folder / "src", "MALLOC=libc", "redis-server", "redis-cli", timeout=3600).ok()
    return folder / "src"


def built_nginx():
    folder = BUILD / "nginx"
    if not (folder / "objs/nginx").exists():
        shutil.copytree(unpacked("nginx:source"), folder, dirs_exist_ok=True)
        run("./configure", "--with-cc-opt=-O2", "--without-http_rewrite_module", "--without-http_gzip_module", cwd=folder, timeout=900).ok()
        run("make", f"-j{os.cpu_count()}", "-C", folder, timeout=3600).ok()
    return folder / "objs/nginx"
