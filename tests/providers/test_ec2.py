import base64
import json
import threading
from datetime import datetime, timedelta, timezone

import pytest

import ec2_rig
import manual
from conformance import Conformance, cut_streams, kill_engine, names
from driver import until
from ec2_rig import ACCOUNT, ACTIONS, REGION, ROLE, Ec2Rig, allowing, refusal
from git_server import files_holding
from sites import Server, Web
from ssh_host import make_key

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


@pytest.fixture(scope="module")
def rig(installation):
    with Ec2Rig(installation) as rig:
        yield rig


class TestConformance(Conformance):
    pass


def refused(user, *options, **more):
    """What a failing run says, its progress included."""
    return user.paddock("run", "--empty", *options, "--", "true", status=125, **more).stderr


def stop_short(user, rig, *options, **more):
    """Goes as far as asking for an instance, and returns that request."""
    rig.faults["RunInstances"] = [(400, refusal("FarEnough"))]
    said = refused(user, *options, **more)
    assert "FarEnough" in said, said
    return rig.asked("RunInstances")[-1]


def rules(rig, group):
    found = rig.admin("ec2", "DescribeSecurityGroupRules", {"Filter.1.Name": "group-id", "Filter.1.Value.1": group})  # fmt: skip
    return {
        (rule.findtext("isEgress"), rule.findtext("toPort"), rule.findtext("cidrIpv4") or rule.findtext("cidrIpv6"))
        for rule in found.iterfind("securityGroupRuleSet/item")
    }  # fmt: skip


# Instances


def test_the_manuals_settings_are_enough(user, rig):
    del user.env["AWS_REGION"], user.settings["ec2"]
    manual.settle(user, manual.block("docs/providers/ec2.md", "[ec2]"))
    group = stop_short(user, rig)["SecurityGroupId.1"]
    assert rules(rig, group) == {("false", "22", "203.0.113.7/32")}


def test_an_instance_is_closed_and_holds_no_credentials(user, rig):
    assert "Starting an EC2" in user.paddock("new", "--name", "ws", "--empty").stderr
    (request,), (name,), instance = rig.asked("RunInstances"), names(user), rig.newest()
    expected = {
        "ImageId": ec2_rig.NEWEST,
        "ClientToken": name,
        "MaxCount": "1",
        "InstanceInitiatedShutdownBehavior": "stop",
        "MetadataOptions.HttpTokens": "required",
        "MetadataOptions.HttpPutResponseHopLimit": "1",
        "BlockDeviceMapping.1.DeviceName": "/dev/sda1",
        "BlockDeviceMapping.1.Ebs.VolumeSize": "35",
        "BlockDeviceMapping.1.Ebs.VolumeType": "gp3",
        "BlockDeviceMapping.1.Ebs.Encrypted": "true",
        "BlockDeviceMapping.1.Ebs.DeleteOnTermination": "true",
    }
    assert {key: request[key] for key in expected} == expected
    assert request["InstanceType"].endswith(".medium")
    assert not [key for key in request if key.startswith(("Iam", "KeyName"))]
    assert rules(rig, request["SecurityGroupId.1"]) == {("false", "22", "203.0.113.7/32")}

    told = base64.b64decode(request["UserData"]).decode() + instance.host.processes()
    folder = user.state / "machines" / name
    for secret in (rig.key_id, rig.secret, (folder / "client_key").read_text().split("\n")[3]):
        assert secret not in told and not files_holding(secret, instance.host.files)
    assert not files_holding(rig.secret, user.state)
    assert {each.name for each in folder.iterdir()} == {"record.json", "client_key", "known_hosts"}


def test_a_restart_finds_the_new_address(user, rig):
    user.new("--name", "ws", "--empty")
    user.inside("ws", "echo unkept > unkept")
    instance = rig.newest()
    first = instance.addresses
    user.paddock("pause", "ws")
    rig.faults["StartInstances"] = [(503, refusal("Unavailable")), "cut before"]
    # moto goes from one state to the next at once.
    passing = [(b">stopped<", b">stopping<"), (b">running<", b">pending<")]
    rig.rewrite = lambda _, body: body.replace(*passing.pop(0)) if passing and passing[0][0] in body else body  # fmt: skip
    assert user.inside("ws", "cat unkept") == "unkept\n" and not passing
    assert instance.boots == 2 and instance.addresses != first and rig.newest() is instance

    # The new address serves even while EC2 will not tell it.
    rig.faults["DescribeInstances"] = [(403, refusal("UnauthorizedOperation"))] * 100
    assert cut_streams(user) and user.inside("ws", "cat unkept") == "unkept\n"
    assert len(rig.faults.pop("DescribeInstances")) < 100


def test_no_other_host_key_is_taken(user, rig):
    make_key(user.folder / "stranger")
    keys = {"ed25519_private": (user.folder / "stranger").read_text()}
    rig.tamper = lambda config: config | {"ssh_keys": keys}
    user.write(user.home / "ssh_config", "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n")
    user.configure(sandbox={"start": 8})
    assert "its host key is not the known one" in refused(user)
    assert "Accepted" not in (rig.newest().host.disk / "sshd.log").read_text()
    assert not rig.machines()


def test_a_launch_outlasts_throttling_cuts_and_late_news(user, rig):
    throttled, unknown = (503, refusal("RequestLimitExceeded")), (400, refusal("InvalidInstanceID.NotFound"))  # fmt: skip
    rig.faults.update(
        GetCallerIdentity=[(400, refusal("Throttling"))],
        DescribeImages=[throttled, "cut before", (500, b"<html>")],
        RunInstances=[throttled, (400, refusal("InvalidGroup.NotFound")), "cut before", "cut after"],
        DescribeInstances=[None, None, None, unknown, unknown],
        TerminateInstances=[unknown, throttled],
    )  # fmt: skip
    before = len(rig.instances)
    assert user.throwaway("echo hello", "--empty") == "hello\n"
    until(lambda: not names(user), "its instance to be removed")
    assert len(rig.instances) == before + 1 and not rig.machines()
    assert not any(rig.faults.values())
    requests = rig.asked("RunInstances")
    assert requests == [requests[0]] * 4
    assert requests[0]["InstanceInitiatedShutdownBehavior"] == "terminate"


def test_refusals_are_put_plainly(user, rig):
    for status, code, cure in [
        (500, "InsufficientInstanceCapacity", "Try later, or change [ec2] type or subnet"),
        (400, "VcpuLimitExceeded", "ask for more in Service Quotas"),
        (400, "InsufficientFreeAddressesInSubnet", "The subnet is full"),
        (400, "PendingVerification", "Look in the AWS console"),
    ]:
        rig.faults["RunInstances"] = [(status, refusal(code, "In its words."))]
        said = refused(user)
        assert f"EC2 refused RunInstances: In its words ({code})" in said and cure in said
    assert len(rig.asked("RunInstances")) == 4 and not names(user)

    key_id, secret = rig.make_user("reader", [a for a in ACTIONS.split() if a != "RunInstances"])
    keys = {"AWS_ACCESS_KEY_ID": key_id, "AWS_SECRET_ACCESS_KEY": secret}
    assert "Allow that action in IAM" in refused(user, env=keys)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"tamper": lambda config: config | {"bootcmd": []}}, "its time limit is not running"),
        ({"can_nest": False}, "cannot build a sandbox in the machine"),
        pytest.param({"answering": "privateIpAddress"}, "Check that [ec2] ssh_from has your address", marks=pytest.mark.only_full),
        ({"rewrite": lambda _, body: body.replace(b">running<", b">stopped<")}, "EC2 did not bring up i-"),
    ],
)  # fmt: skip
def test_a_failure_half_way_leaves_no_instance(user, rig, change, words):
    vars(rig).update(change)
    user.configure(sandbox={"start": 60 if "can_nest" in change else 8, "egress": "unenforced"})
    assert words in refused(user)
    assert rig.asked("TerminateInstances") and not rig.machines() and not names(user)


def test_an_interrupted_launch_leaves_no_instance(user, rig):
    rig.answering = "privateIpAddress"
    command = user.start("paddock", "run", "--empty", "--", "true")
    until(rig.machines, "the instance")
    command.terminate()
    until(lambda: not rig.machines() and not names(user), "it to be removed")


def test_the_instance_stops_itself_once_its_lease_runs_out(user, rig):
    user.configure(sandbox={"lease": 6})
    user.new("--name", "ws", "--empty")
    user.inside("ws", "echo unkept > unkept")
    (name,), host, ends = names(user), rig.newest().host, set()
    until(lambda: ends.add(host.sh("cat /run/paddock-limit.end")) or len(ends) > 1, "a renewal")
    assert "paddock-limit\x00600\x0086400\x00" in host.processes()
    kill_engine(user)
    until(lambda: rig.machines() == {name: "resting"}, "the instance to stop")
    assert rig.shutdowns == ["-h now"]
    user.configure(sandbox={"lease": 600})
    assert user.inside("ws", "cat unkept") == "unkept\n"


@pytest.mark.only_full
def test_no_renewal_takes_it_past_the_longest_run(user, rig):
    user.configure(sandbox={"lease": 30, "longest": 60})
    command = user.start("paddock", "run", "--empty", "--timeout", "200", "--", "sleep", "200")
    until(lambda: rig.shutdowns, "the shutdown", patience=90)
    assert command.wait() != 0 and not rig.machines()


def test_orphans_are_found_on_every_page_and_strangers_are_left(user, rig):
    owner = stop_short(user, rig)["TagSpecification.1.Tag.3.Value"]
    user.paddock("engine", "stop")

    def plant(**tags):
        request = {"ImageId": ec2_rig.NEWEST, "MinCount": 1, "MaxCount": 1}
        request["TagSpecification.1.ResourceType"] = "instance"
        for number, (key, value) in enumerate(tags.items(), 1):
            request[f"TagSpecification.1.Tag.{number}.Key"] = f"paddock.{key}"
            request[f"TagSpecification.1.Tag.{number}.Value"] = value
        return rig.admin("ec2", "RunInstances", request).findtext(".//instanceId")

    strangers = {plant(owner="another", name="paddock-" + "f" * 20), plant(owner=owner)}
    for digit in "123":
        plant(owner=owner, name="paddock-" + digit * 20)
    rig.page_size = 1
    user.throwaway("true", "--empty")
    user.paddock("engine", "stop")
    assert set(rig.described()) == strangers
    assert len([each for each in rig.asked("DescribeInstances") if "NextToken" in each]) >= 3
    for each in strangers:
        rig.admin("ec2", "TerminateInstances", {"InstanceId.1": each})


# The network


def test_the_group_is_mended_before_each_launch(user, rig):
    user.configure(ec2={"ssh_from": "10.1.2.3/16, 2001:DB8:0::1"})
    rig.faults["CreateSecurityGroup"] = ["cut after"]
    rig.faults["AuthorizeSecurityGroupIngress"] = [(400, refusal("InvalidGroup.NotFound"))]
    group = stop_short(user, rig)["SecurityGroupId.1"]
    closed = {("false", "22", "10.1.0.0/16"), ("false", "22", "2001:db8::1/128")}
    assert rules(rig, group) == closed
    for way, port, ranges, block in [
        ("Egress", 22, "IpRanges.1.CidrIp", "10.1.0.0/16"),
        ("Egress", 443, "Ipv6Ranges.1.CidrIpv6", "2001:db8::/32"),
        ("Ingress", 80, "IpRanges.1.CidrIp", "10.1.0.0/16"),
        ("Ingress", 22, "IpRanges.1.CidrIp", "0.0.0.0/0"),
    ]:
        rule = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port, ranges: block}
        rule = {f"IpPermissions.1.{key}": value for key, value in rule.items()}
        rig.admin("ec2", f"AuthorizeSecurityGroup{way}", {"GroupId": group} | rule)
    assert len(rules(rig, group)) == 6
    assert stop_short(user, rig)["SecurityGroupId.1"] == group and rules(rig, group) == closed

    rig.admin("ec2", "DeleteTags", {"ResourceId.1": group, "Tag.1.Key": "paddock.name"})
    assert "so it is not Paddock's" in refused(user)


def test_a_private_address_in_a_subnet(user, rig):
    network = rig.admin("ec2", "CreateVpc", {"CidrBlock": "10.9.0.0/16"}).findtext(".//vpcId")
    subnet = rig.admin("ec2", "CreateSubnet", {"VpcId": network, "CidrBlock": "10.9.1.0/24"})
    user.configure(ec2={"subnet": subnet.findtext(".//subnetId"), "address": "private"})
    rig.answering = "privateIpAddress"
    assert user.throwaway("echo hello", "--empty") == "hello\n"
    (request,) = rig.asked("RunInstances")
    assert request["NetworkInterface.1.AssociatePublicIpAddress"] == "false"
    assert rig.asked("CreateSecurityGroup")[0]["VpcId"] == network
    assert len(rules(rig, request["NetworkInterface.1.SecurityGroupId.1"])) == 1


def test_a_tunnel_is_told_the_instance(user, rig):
    def lead_there(request, body):
        for instance_id, instance in rig.instances.items():
            (user.folder / instance_id).write_text(instance.addresses["ipAddress"])
        return body

    rig.rewrite = lead_there
    tunnel = f'echo "$2" >~/asked; exec busybox nc "$(cat {user.folder}/$1)" 22'
    user.write(user.home / "tunnel", f"#!/bin/sh\n{tunnel}\n", "755")
    user.write(user.home / "ssh_config", "Host i-*\nProxyCommand ~/tunnel %n %h:%p\nUser wrong\n")
    user.configure(ec2={"address": "localhost:2222"})
    assert user.throwaway("echo hello", "--empty") == "hello\n"
    assert (user.home / "asked").read_text() == "localhost:2222\n"


# Settings


def test_the_type_fits_the_limits_unless_one_is_named(user, rig):
    user.configure(limits={"cpus": 3, "memory": "16G", "disk": "1500M"})
    request = stop_short(user, rig, "--image", ec2_rig.IMITATION)
    assert request["InstanceType"].endswith(".2xlarge")
    disk = [request[f"BlockDeviceMapping.1.{key}"] for key in ("DeviceName", "Ebs.VolumeSize")]
    assert (request["ImageId"], disk) == (ec2_rig.IMITATION, ["/dev/xvda", "17"])
    user.configure(limits={"cpus": 100})
    assert "Lower them, or set [ec2] type" in refused(user)
    user.configure(ec2={"type": "c7i.48xlarge"})
    assert stop_short(user, rig)["InstanceType"] == "c7i.48xlarge"


def test_bad_settings_name_the_cure(user, rig):
    for key, value, words in [
        ("ssh_from", "", "set [ec2] ssh_from to the addresses"),
        ("ssh_from", "10.0.0.0/33", "set [ec2] ssh_from to the addresses"),
        ("address", "nearby", "must be public, private, or HOST:PORT"),
        ("region", "example.test/", "EC2 needs a region"),
        ("subnet", "subnet-0000", "Set [ec2] subnet to a subnet of this region"),
        ("image", "ubuntu:24.04", "an image is an AMI's id"),
        ("image", "ami-00000000", "Set [ec2] image to an AMI of this region"),
        ("image", ec2_rig.FOREIGN, "is for another processor"),
    ]:
        user.settings["ec2"] = {"ssh_from": "203.0.113.7"}
        user.configure(ec2={key: value})
        assert words in refused(user)
    assert "Set [ec2] region, or AWS_REGION" in refused(user, env={"AWS_REGION": None})
    rig.faults["GetCallerIdentity"] = [(404, b"not here")]
    assert "Check the endpoint's URL" in refused(user)
    assert not rig.asked("RunInstances") and not names(user)


# Credentials


@pytest.fixture(scope="module")
def role(rig):
    """Keys that expire, as a container, an instance or a program would give them."""
    trust = {"Effect": "Allow", "Principal": {"AWS": f"arn:aws:iam::{ACCOUNT}:user/tester"}, "Action": "sts:AssumeRole"}  # fmt: skip
    document = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
    rig.admin("iam", "CreateRole", {"RoleName": "sandboxes", "AssumeRolePolicyDocument": document})
    policy = {"PolicyName": "p", "PolicyDocument": allowing(ACTIONS.split())}
    rig.admin("iam", "PutRolePolicy", {"RoleName": "sandboxes"} | policy)
    given = rig.admin("sts", "AssumeRole", {"RoleArn": ROLE, "RoleSessionName": "test"})
    return {each.tag: each.text for each in given.find(".//Credentials")}


def expiring(keys, seconds):
    end = datetime.now(timezone.utc) + timedelta(seconds=seconds)
    return keys | {"Expiration": end.isoformat()}


def key_used(user, rig, **variables):
    return stop_short(user, rig, env=NO_KEYS | variables)["key"]


class Keeper(Web):
    """Both a container's credential service, and IMDSv2."""

    def do_PUT(self):
        is_right = self.path == "/latest/api/token" and self.headers["X-aws-ec2-metadata-token-ttl-seconds"]  # fmt: skip
        self.answer(200 if is_right else 400, b"session")

    def do_GET(self):
        keys = dict(self.server.keys)
        keys["Token"] = keys.pop("SessionToken")
        roles, token = "/latest/meta-data/iam/security-credentials/", "X-aws-ec2-metadata-token"
        header, value, body = {
            roles: (token, "session", "sandboxes"),
            f"{roles}sandboxes": (token, "session", json.dumps(keys)),
            "/keys?v=1": ("Authorization", "pod-token", json.dumps(keys)),
        }[self.path]
        self.server.calls += 1
        self.answer(*((200, body.encode()) if self.headers[header] == value else (401,)))


@pytest.fixture
def keeper(role):
    with Server(("127.0.0.1", 0), Keeper) as server:
        server.keys, server.calls = expiring(role, 3600), 0
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_sources_are_tried_in_order(user, rig, role, keeper):
    assert "there are no AWS credentials. Run `aws configure`" in refused(user, env=NO_KEYS)
    found = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": keeper.url + "/"}
    assert "there are no AWS credentials" in refused(user, env=NO_KEYS | found)
    found["AWS_EC2_METADATA_DISABLED"] = "false"
    assert key_used(user, rig, **found) == role["AccessKeyId"] and keeper.calls == 2

    user.write(user.home / "token", "pod-token\n")
    found["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{keeper.url}/keys?v=1"
    found["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = str(user.home / "token")
    assert key_used(user, rig, **found) == role["AccessKeyId"] and keeper.calls == 3

    saved = f'\ufeff# mine\r\n[default]\r\nAWS_ACCESS_KEY_ID="{rig.key_id}"\r\naws_secret_access_key = {rig.secret} ; old\r\n'
    user.write(user.home / ".aws/credentials", saved)
    user.write(user.home / ".aws/config", f"[default]\nregion = {REGION}\ns3 =\n  region = none\n")
    assert key_used(user, rig, AWS_REGION=None, **found) == rig.key_id

    found |= {"AWS_WEB_IDENTITY_TOKEN_FILE": str(user.home / "token"), "AWS_ROLE_ARN": ROLE}
    assert key_used(user, rig, **found) not in (rig.key_id, role["AccessKeyId"])
    (request,) = rig.asked("AssumeRoleWithWebIdentity")
    assert (request["WebIdentityToken"], request["key"]) == ("pod-token", None)
    assert stop_short(user, rig, env=found)["key"] == rig.key_id and keeper.calls == 3


def test_profiles_with_roles_programs_and_sessions(user, rig, role):
    user.write(user.home / "keys.json", json.dumps(expiring(role, 3600) | {"Version": 1}, indent=1))
    user.write(user.home / "my bin/aws", '#!/bin/sh\necho "$*" >>~/calls; cat ~/keys.json\n', "755")
    config = f"""
        [profile base]
        aws_access_key_id = {rig.key_id}
        aws_secret_access_key = {rig.secret}
        [profile assumed]
        role_arn = {ROLE}
        source_profile = base
        external_id = outside
        [profile program]
        credential_process = "{user.home}/my bin/aws" 'one word' # a comment
        [profile company]
        sso_session = company
        [sso-session company]
        sso_region = {REGION}
    """
    user.write(user.home / "aws.ini", config)
    user.env["AWS_CONFIG_FILE"] = "~/aws.ini"
    assert key_used(user, rig, AWS_PROFILE="assumed") not in (rig.key_id, role["AccessKeyId"])
    (request,) = rig.asked("AssumeRole")
    assert (request["key"], request["ExternalId"]) == (rig.key_id, "outside")
    assert key_used(user, rig, AWS_PROFILE="program") == role["AccessKeyId"]
    path = f"{user.home}/my bin:{user.env['PATH']}"
    assert key_used(user, rig, AWS_PROFILE="company", PATH=path) == role["AccessKeyId"]
    calls = ["one word", "configure export-credentials --profile=company --format=process"]
    assert (user.home / "calls").read_text().splitlines() == calls


def test_keys_are_fetched_again_when_they_expire_or_are_refused(user, rig, keeper):
    found = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{keeper.url}/keys?v=1"}
    found["AWS_CONTAINER_AUTHORIZATION_TOKEN"] = "pod-token"
    rig.faults["DescribeImages"] = [(400, refusal("RequestExpired"))]
    key_used(user, rig, **found)
    assert keeper.calls == 2
    keeper.keys, keeper.calls, rig.requests = expiring(keeper.keys, 0), 0, []
    key_used(user, rig, **found)
    assert keeper.calls == len(rig.requests)


def test_a_role_is_assumed_with_a_containers_keys(user, rig, role, keeper):
    user.write(user.home / ".aws/config", f"[default]\nrole_arn = {ROLE}\ncredential_source = EcsContainer\n")  # fmt: skip
    found = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{keeper.url}/keys?v=1"}
    found["AWS_CONTAINER_AUTHORIZATION_TOKEN"] = "pod-token"
    # The role does not trust itself.
    assert "AWS profile default: AWS STS refused AssumeRole" in refused(user, env=NO_KEYS | found)
    assert [each["key"] for each in rig.asked("AssumeRole")] == [role["AccessKeyId"]]


def test_bad_credentials_name_the_cure_and_no_secret(user, rig, role):
    secret = "made-up-secret-91c2"
    config = f"""
        [profile half]
        aws_secret_access_key = {secret}
        [profile circle]
        role_arn = {ROLE}
        source_profile = circle
        [profile chatty]
        credential_process = echo {secret}
        [profile failing]
        credential_process = sh -c 'echo {secret}; echo unlock the vault >&2; exit 4'
    """
    user.write(user.home / ".aws/config", config)
    for variables, words in [
        ({"AWS_PROFILE": "none"}, "AWS profile none: there is none of that name"),
        ({"AWS_PROFILE": "half"}, "AWS profile half: it must give both"),
        ({"AWS_PROFILE": "circle"}, "source_profile leads in a circle"),
        ({"AWS_PROFILE": "chatty"}, "echo must give AWS credentials as a JSON object"),
        ({"AWS_PROFILE": "failing"}, "failed with status 4: unlock the vault"),
        ({"AWS_ACCESS_KEY_ID": rig.key_id, "AWS_SECRET_ACCESS_KEY": secret}, "Check or renew"),
    ]:
        said = refused(user, env=NO_KEYS | variables)
        assert words in said and secret not in said
    rig.faults["GetCallerIdentity"] = [(403, refusal("SignatureDoesNotMatch", f"Not {secret}"))] * 2
    said = refused(user, env={"AWS_SESSION_TOKEN": secret})
    assert "SignatureDoesNotMatch" in said and secret not in said
    user.write(user.home / ".aws/credentials", f"[default]\n{secret}\n")
    said = refused(user, env=NO_KEYS)
    assert ".aws/credentials: line 2" in said and secret not in said
