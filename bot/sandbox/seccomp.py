"""A classic BPF filter that denies the system calls that namespaces do not confine. See seccomp(2)."""

import errno
import struct

# Maps `platform.machine()` to its AUDIT_ARCH value (linux/audit.h) and its index in the syscall number tuples below.
ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

# The syscall numbers are from asm/unistd.h.
_SOCKET_SYSCALL = (41, 198)
_DENIED_SYSCALLS = {
    # These allocate memory that belongs to no process, so the memory limit would not count it.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    # These access the session keyring, which is inherited from the App.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # io_uring operations bypass seccomp filters.
    "io_uring_setup": (425, 425),
}
_AF_VSOCK = 40  # This socket family reaches a virtual machine's host from any network namespace.
_X32_SYSCALL_BIT = 0x40000000  # selects the x32 ABI, a second syscall numbering on x86-64

# BPF opcodes
_LOAD = 0x20
_JUMP_IF_EQUAL = 0x15
_JUMP_IF_AT_LEAST = 0x35
_RETURN = 0x06

# Offsets in struct seccomp_data
_SYSCALL_NUMBER_OFFSET = 0
_ARCHITECTURE_OFFSET = 4
_FIRST_ARGUMENT_OFFSET = 16

_SECCOMP_RET_ALLOW = 0x7FFF0000
_SECCOMP_RET_ERRNO = 0x00050000


def build_filter(machine: str) -> bytes:
    """Return the BPF program for `machine`, a key of ARCHITECTURES. A denied call fails with ENOSYS."""
    audit_architecture, number_index = ARCHITECTURES[machine]
    allow = _pack_instruction(_RETURN, _SECCOMP_RET_ALLOW)
    deny = _pack_instruction(_RETURN, _SECCOMP_RET_ERRNO | errno.ENOSYS)
    instructions = [
        _pack_instruction(_LOAD, _ARCHITECTURE_OFFSET),
        _pack_instruction(_JUMP_IF_EQUAL, audit_architecture, skip_if_true=1),
        deny,
        _pack_instruction(_LOAD, _SYSCALL_NUMBER_OFFSET),
        _pack_instruction(_JUMP_IF_AT_LEAST, _X32_SYSCALL_BIT, skip_if_false=1),
        deny,
    ]
    for syscall_numbers in _DENIED_SYSCALLS.values():
        instructions += [_pack_instruction(_JUMP_IF_EQUAL, syscall_numbers[number_index], skip_if_false=1), deny]
    instructions += [
        _pack_instruction(_JUMP_IF_EQUAL, _SOCKET_SYSCALL[number_index], skip_if_true=1),
        allow,
        _pack_instruction(_LOAD, _FIRST_ARGUMENT_OFFSET),
        _pack_instruction(_JUMP_IF_EQUAL, _AF_VSOCK, skip_if_false=1),
        deny,
        allow,
    ]
    return b"".join(instructions)


def _pack_instruction(opcode: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", opcode, skip_if_true, skip_if_false, operand)
