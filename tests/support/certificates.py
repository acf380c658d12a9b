import subprocess


def self_signed(folder):
    certificate, key = folder / "self.crt", folder / "self.key"
    options = "-x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1,DNS:named.test"
    subprocess.run(["openssl", "req", *options.split(), "-out", certificate, "-keyout", key], check=True)
    return certificate, key
