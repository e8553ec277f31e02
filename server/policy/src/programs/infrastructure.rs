//! Tools that tear down cloud resources, clusters, containers' data and hosted repositories.

use super::table::{HarmfulForms, warn};

const TERRAFORM: &str = "terraform tofu terragrunt tflocal";
const AWS: &str = "aws awslocal";
const DOCKER: &str = "docker podman nerdctl";
const KUBECTL: &str = "kubectl oc k";

pub(super) const TABLE: &[HarmfulForms] = &[
    warn(
        "destroy live infrastructure and the data that it holds",
        &[
            (TERRAFORM, "destroy"),
            (TERRAFORM, "apply -destroy|--destroy"),
            (TERRAFORM, "state rm"),
            (TERRAFORM, "workspace delete"),
            ("terragrunt", "run-all|run destroy"),
            ("pulumi", "destroy|down"),
            ("pulumi", "stack|state rm|delete"),
            ("cdk aws-cdk cdktf vagrant", "destroy"),
            ("serverless sls sst", "remove"),
            ("sam amplify", "delete"),
            ("azd", "down"),
            ("copilot", "app|env|svc delete"),
            ("juju", "destroy-*|kill-controller"),
            ("eb", "terminate"),
            ("virsh", "destroy|undefine|vol-delete"),
        ],
    ),
    warn(
        "change live infrastructure with no review of what gets replaced or destroyed",
        &[
            (TERRAFORM, ".. apply -auto-approve|--auto-approve"),
            ("pulumi", "up -y|--yes|-f|--skip-preview"),
        ],
    ),
    warn(
        "delete stored objects in the cloud",
        &[
            (AWS, "s3 rm|rb"),
            (AWS, "s3 sync --delete"),
            ("gsutil s3cmd s5cmd s4cmd b2 ossutil", "rm|rb|del"),
            ("s3cmd s5cmd b2", "sync --delete|--delete-removed"),
            ("gsutil", "rsync -d !-n"),
            ("gcloud", "storage rm"),
            ("gcloud", "storage rsync --delete-unmatched-destination-objects"),
            ("rclone", "purge|delete|deletefile|sync|rmdir|rmdirs|cleanup !-n"),
            ("mc azcopy", "rm|rb|remove"),
            ("mc", "mirror --remove"),
            ("hdfs hadoop", "dfs|fs -rm|-rmr|-expunge"),
            ("databricks modal", "fs|volume|workspace rm"),
            ("jf jfrog", "rt del|delete"),
            ("dbfs dbxcli", "rm"),
        ],
    ),
    warn(
        "delete a cloud resource and the data that it holds",
        &[
            (
                AWS,
                "* delete-*|terminate-*|deregister-*|purge-*|batch-delete-*|schedule-key-deletion !help",
            ),
            ("gcloud az", ".. delete|delete-batch|purge|destroy !help !config"),
            (
                "doctl hcloud linode-cli oci openstack scw ibmcloud",
                ".. delete|destroy|terminate|rm",
            ),
            ("heroku", "destroy|*:destroy"),
            ("fly flyctl", ".. destroy|delete"),
            ("vercel", "remove|rm"),
            ("vercel", "project|projects|domains rm|remove"),
            ("netlify", "sites:delete"),
            ("railway", "delete|down"),
            ("wrangler supabase", ".. delete"),
            ("firebase", "*:delete|hosting:disable"),
            ("consul", "kv delete -recurse"),
        ],
    ),
    warn(
        "remove workloads or data from a cluster",
        &[
            (KUBECTL, "delete|drain"),
            (KUBECTL, "replace --force"),
            (KUBECTL, "apply --prune"),
            ("helm", "uninstall|delete|del|un"),
            ("helmfile", "destroy|delete"),
            ("eksctl kops kind minikube skaffold", "delete"),
            ("k3d argocd", "cluster|app delete"),
            ("kubeadm", "reset"),
            ("flux", "uninstall|delete"),
            ("nomad", ".. stop -purge"),
        ],
    ),
    warn(
        "delete container volumes and the data in them",
        &[
            (DOCKER, "compose down|rm -v|--volumes"),
            ("docker-compose podman-compose", "down|rm -v|--volumes"),
            (DOCKER, "volume rm|remove|prune"),
        ],
    ),
    warn(
        "delete containers, images or services beyond this project's",
        &[
            (DOCKER, "system prune|reset"),
            (DOCKER, "image prune -a|--all"),
            (DOCKER, "stack|service rm|remove"),
            (DOCKER, "rm|rmi ? -f|--force|-v|--volumes"),
            (DOCKER, "container|image rm ? -f|--force|-v|--volumes"),
            (DOCKER, "swarm leave -f|--force"),
            ("colima limactl multipass lxc incus", "delete|purge"),
            ("podman", "machine rm|reset"),
        ],
    ),
    warn(
        "delete something on the hosting service for everyone",
        &[
            ("gh glab", "repo|release|issue|secret|variable|gist|project delete|delete-asset"),
            ("svn", "delete|del|remove|rm .. *://*"),
            ("ldapdelete", "!-n"),
        ],
    ),
];
