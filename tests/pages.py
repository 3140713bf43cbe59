"""Decrypts a SQLCipher 4 database and its write-ahead log page by page, free pages and stale frames included."""

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

PAGE, SALT, IV, HMAC = 4096, 16, 16, 64
WAL_HEADER, FRAME_HEADER = 32, 24


def plaintext(config):
    key = bytes.fromhex(config.key_file.read_text("utf-8"))
    main, log = _read(config.database), _read(config.database.with_name(f"{config.database.name}-wal"))
    pages = [(start == 0, main[start : start + PAGE]) for start in range(0, len(main), PAGE)]
    for start in range(WAL_HEADER, len(log), FRAME_HEADER + PAGE):
        frame = log[start : start + FRAME_HEADER + PAGE]
        pages.append((int.from_bytes(frame[:4]) == 1, frame[FRAME_HEADER:]))
    return b"".join(_decrypt(key, page[SALT * is_first :]) for is_first, page in pages)


def _decrypt(key, page):
    return Cipher(algorithms.AES(key), modes.CBC(page[-HMAC - IV : -HMAC])).decryptor().update(page[: -HMAC - IV])


def _read(path):
    return path.read_bytes() if path.exists() else b""
