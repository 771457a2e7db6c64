"""Why a cloud refuses a machine, or terminates it during launch.

Stockouts, quotas and IP exhaustion are not here, because they are classes of their own.
"""

from dataclasses import replace

from whypending.model.catalogue.cause_details import CauseDetail, signs

_REFUSED = ("scale_up_failed", "node_never_joined")

# Words by which a line of text is a cloud's error about a launch, whatever its cause.
ERROR_MARKS = (
    "launching a new ec2 instance.{0,60}status reason",
    "launching ec2 instance failed",
    '"statusmessage": ?"[a-z]',
    "could not launch (on-demand|spot) instances",
    "asginstancelaunchfailures",
    "waiting for eks node group.{0,400}last error",
    r"instance .{1,70} creation failed",
    r"/instances/\S{1,70} +creating +[a-z_]{5}",
    "vm has reported a failure when processing",
    "provisioning of vm extension .{1,30} has timed out",
    "vmextensionerror_",
    "vmsscse exit status=[1-9]",
    "createorupdate for scale set .{1,80} failed",
    "not in the mime multipart format",
    "command terminated with exit status=[1-9]",
    "osprovisioning(timedout|clienterror|internalerror)",
)

_DETAILS = (
    CauseDetail(
        id="kms_key_unusable",
        classes=_REFUSED,
        summary="The key that encrypts the machine's disk could not be used.",
        fix="Enable the disk's KMS key, and grant its use to the role that launches the machines.",
        signs=(
            *signs(
                "invalidkmskey",
                "kms key provided is in an incorrect state",
                "kms keys? (is|are) inaccessible",
                "kms_?(key)?_?(permission_denied|disabled)",
                "cloud kms error when using key",
                "keyvault(accessforbidden|keynotenabled)",
            ),
            *signs(
                r"client\.internalerror",
                doubt="EC2 gives this error for other faults of a volume too.",
            ),
        ),
    ),
    CauseDetail(
        id="policy_denied",
        classes=_REFUSED,
        summary="A policy of the organisation forbids such a machine.",
        fix="Change the pool so that it meets the policy that the error names, or get it an exemption.",
        signs=signs(
            r"constraint .?constraints/[\w.]{1,200}.? violated",
            "operation denied by (custom )?org(anization)? polic",
            "requestdisallowedbypolicy",
            "was disallowed by policy",
            "explicit deny in a service control policy",
        ),
    ),
    CauseDetail(
        id="launch_identity",
        classes=_REFUSED,
        summary="The role or account that launches the machines is missing, or lacks a permission.",
        fix="Restore the role, instance profile or service account that the error names, or its grant.",
        signs=(
            *signs(
                "permissions_error",
                "iaminstanceprofilenotfound",
                "iamnoderolenotfound",
                "invalid iam instance profile",
                r"service_account_(access_denied|not_found)",
                r"scale\.up\.error\.service\.account\.deleted",
                "not authorized to perform: (ec2:(runinstances|createfleet)|iam:passrole)",
                r"required .compute\.(instances\.create|images\.use|subnetworks\.use).{0,20} permission",
                r"authfailure\.servicelinkedrole",
            ),
            *signs(
                "unauthorizedoperation",
                "(you are|user is) not authorized to (perform this operation|use launch template)",
                "(linked)?authorizationfailed",
                unless="describe(instances|tags)",
                is_common=True,
            ),
        ),
    ),
    CauseDetail(
        id="launch_template_invalid",
        classes=_REFUSED,
        summary="The group's template names something that does not exist, or cannot be used so.",
        fix="Correct the image, security group, subnet or disk that the error names in the group's template.",
        signs=signs(
            "amiidnotfound",
            "invalidamiid",
            r"the image id .{1,40} does not exist",
            "ec2(securitygroup|subnet|launchtemplate)notfound",
            "ec2launchtemplateversionmismatch",
            "ec2subnetinvalidconfiguration",
            r"invalid(group|subnetid|keypair|launchtemplate(id|name))\.(version)?notfound",
            r"the (security group|key pair|subnet id) .{1,200} does not exist",
            "one or more security groups in the launch (configuration|template) are not linked",
            "invalidblockdevicemapping",
            r"volume of size \d+ ?gb is smaller than snapshot",
            "the specified launch template.{0,100} does not exist",
            r"the resource .projects/.{1,200}/(images|subnetworks|instancetemplates)/.{1,200} was not found",
            "(platform|gallery)imagenotfound",
        )
        + signs(
            "requested configuration is currently not supported",
            doubt="The machine type may not be sold in that zone.",
            is_common=True,
        ),
    ),
    CauseDetail(
        id="lifecycle_hook_abandoned",
        classes=_REFUSED,
        summary="A lifecycle hook of the group gave the machine up as it launched.",
        fix="Repair whatever should complete the group's launch hook, or remove the hook.",
        signs=signs(
            "lifecycle action completed with abandon",
            "lifecycle action with token .{1,60} was abandoned",
        ),
    ),
)
DETAILS = tuple(replace(detail, is_in_logs=False) for detail in _DETAILS)
