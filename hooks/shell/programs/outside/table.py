"""The commands that do what no checkpoint brings back, and those that print a credential.

A line is a program's names, a colon, and rows between commas. In a row:

    word      is the next operand. Options, and what may be their values, are passed over.
    ...       stands for any number of operands, and $ for the end of them.
    --name    must be given, and --name=value with that value. One dash or two is all one.
    !x        must not be given, be it an option or an operand.

Each may hold `*`, and offer choices with `|`. `--help` and `--dry-run` never match.
"""

DATABASE = """
# Servers' own tools
dropdb|dropuser|pg_dropcluster|pg_resetwal|pg_resetxlog: ...
pg_restore: -c|--clean -d|--dbname
mysqladmin|mariadb-admin: drop
mysqlimport|mariadb-import: -d|--delete
mongorestore|mongoimport: --drop
etcdctl: del --prefix|--from-key
influx: delete, bucket|org delete
nodetool: truncatehints, decommission, clearsnapshot
neo4j-admin: database load|restore|import --overwrite-destination
kafka-topics|kafka-topics.sh: --delete
rabbitmqctl: reset|force_reset|purge_queue|delete_queue|delete_vhost
sqlite-utils: drop-table, insert --truncate
# Trackers that keep their records outside git
bd|br: init --force|--reinit*, reset --force, admin reset|cleanup --force, delete --cascade|--hard
dvc: destroy, gc -c|--cloud
mlflow: gc
# Python
manage.py|django-admin|django: flush|reset_db|reset_schema
manage.py|django-admin|django: migrate * zero !--plan !--fake
alembic|aerich: downgrade !--sql
flask: db downgrade !--sql, db drop*|reset*, drop-db|reset-db|drop_db|reset_db
yoyo: rollback|reapply
piccolo: migrations backwards
pw_migrate|pw-migrate: rollback
airflow: db reset|clean|downgrade
celery: purge
# JavaScript
prisma: migrate reset, db push --accept-data-loss|--force-reset
drizzle-kit: push* --force
knex: migrate:rollback|migrate:down
sequelize|sequelize-cli: db:drop|db:migrate:undo*|db:seed:undo*
typeorm|typeorm-ts-node-commonjs|typeorm-ts-node-esm: schema:drop|schema:sync|migration:revert
mikro-orm|mikro-orm-esm: schema:drop|schema:fresh --run|-r, migration:fresh|migration:down
ace: migration:fresh|migration:reset|migration:refresh|migration:rollback|db:wipe|db:truncate
db-migrate: reset*|down*|db:drop
node-pg-migrate|migrate-mongo: down|redo
kysely: migrate:down|migrate:rollback, migrate down|rollback
payload: migrate:fresh|migrate:reset|migrate:refresh|migrate:down
graphile-migrate: reset
rw|redwood|blitz: prisma migrate reset
supabase: db reset, migration down
convex: import --replace|--replace-all
# Ruby
rails|rake|hanami: ... db:drop*|db:reset*|db:purge*|db:truncate_all|db:setup|db:seed:replant
rails|rake: ... db:schema:load*|db:structure:load|db:fixtures:load
rails|rake: ... db:rollback*|db:migrate:reset|db:migrate:down*|db:migrate:redo*
rails|rake: db:migrate VERSION=0
hanami: db drop|rollback
sequel: -m|--migrate-directory -M|--migrate-version=0
# PHP
artisan: migrate:fresh|migrate:reset|migrate:refresh|migrate:rollback|db:wipe
# Symfony takes any start of each part: `d:d:d` is `doctrine:database:drop`.
console: d*:d*:d*|d*:s*:d*|d*:s*:u* --force|-f
console: d*:f*:l*|hautelook:fixtures:load !--append
console: d*:m*:m* first|prev|0, d*:m*:e* --down
doctrine: orm:schema-tool:drop --force|-f
phinx: rollback
cake: migrations rollback
spark: migrate:refresh|migrate:rollback
yii: migrate/fresh|migrate/down|migrate/redo
wp: db reset|drop|clean|import, site empty
drush: sql:drop|sql-drop|sql:create|site:install|site-install|si
# Go, Rust, Elixir, .NET and the JVM
migrate: drop|down
goose: ... reset|down|down-to|redo
dbmate: drop|down|rollback
sql-migrate: down|redo
soda|buffalo: ... drop|reset, ... migrate down
atlas: schema clean, schema apply --auto-approve, migrate down
sqlx: database|db drop|reset, migrate|mig revert
diesel: database reset|drop, migration revert|redo
sea-orm-cli: migrate fresh|refresh|reset|down
mix: ... ecto.drop|ecto.reset|ecto.rollback|ash.reset
dotnet: ef database drop, ef database update 0
dotnet-ef: database drop, database update 0
flyway: ... clean|undo
liquibase: drop-all|dropAll|rollback* !*-sql !*SQL
mvn|mvnw: ... flyway:clean|flyway:undo|liquibase:dropAll|liquibase:rollback
gradle|gradlew: ... *flywayClean|*flywayUndo|dropAll
sqitch: revert|rebase
"""

CLOUD = """
# Infrastructure as code
terraform|tofu|terragrunt|terraspace: apply|destroy|import|taint|force-unlock
terraform|tofu|terragrunt: state rm|push|mv|replace-provider, workspace delete
terragrunt: run-all|run|stack ... apply|destroy, apply-all|destroy-all
pulumi: up|update|destroy|down|import !--preview-only, stack rm, state delete
cdk|aws-cdk|cdktf|cdktf-cli: deploy|destroy|bootstrap|watch|rollback
sam: deploy !--no-execute-changeset, delete|sync
serverless|sls: deploy !list, remove, rollback
sst: deploy|remove
azd: up|down|provision|deploy !--preview
copilot: deploy, app|env|svc|job|pipeline deploy|delete
ansible-playbook: ... !--check !-C !--syntax-check !--list-* !--version
vagrant: destroy
nomad: run|stop, job run|stop|revert, volume delete
vault: delete, kv delete|destroy, kv metadata delete, secrets|auth disable, operator seal
consul: kv delete
# Clusters
kubectl|oc|k: apply|create, delete|replace|patch|edit|scale|autoscale
kubectl|oc|k: drain|cordon|uncordon|taint|expose|run|set, label|annotate !--list
kubectl|oc|k: rollout restart|undo|pause|resume
oc: new-app|delete-project
helm: install|upgrade|uninstall|delete|del|un|rollback
helmfile: apply|sync|destroy|delete
kapp|skaffold|devspace|tilt: deploy|delete|run|purge|down
argocd: app sync|delete|rollback|set|create, proj|cluster|appset delete|rm
flux: bootstrap|install|uninstall|delete|suspend|create !--export
istioctl: install|uninstall|upgrade
eksctl|kops: create|delete|upgrade|scale|drain|rolling-update, update --yes|--approve
kind|minikube: delete
k3d: cluster delete
kubeadm|talosctl: reset
velero: ... delete
docker: stack deploy|rm|remove|down, service rm|remove|update|scale, swarm leave, secret rm
# The large clouds
aws: s3 rm|rb, s3 mv s3://*, s3 sync --delete, cloudformation deploy
aws: * delete*|batch-delete*|terminate-*|deregister-*|purge-*|remove-*|release-*|destroy-*
aws: * stop-instances|stop-db-*|reboot-*|schedule-key-deletion|disable-key|close-account
aws: * create-stack*|update-stack*|execute-change-set|create-deployment|update-function-*
aws: * update-service|update-cluster-*|update-nodegroup-*|modify-db-*|update-environment
aws: * revoke-*|detach-*|disassociate-*
aws-nuke: --no-dry-run
cloud-nuke: aws|gcp
aws: * change-resource-record-sets|put-bucket-policy|put-bucket-lifecycle*|put-secret-value
gcloud: ... delete|destroy|deploy|rm|undeploy|remove-iam-*|set-iam-policy, storage rsync --delete-*
gcloud: ... instances stop|reset|patch|restore-backup, ... clusters resize|upgrade|update
gcloud: ... services update|update-traffic|replace|disable, sql backups restore
gsutil: rm|rb, rsync -d !-n
bq: rm|truncate, load|query --replace !--dry_run
az: ... delete|delete-batch|purge|deploy, deployment * create !-w
az: vm|aks|webapp stop|deallocate|scale|upgrade, webapp|containerapp up|update
az: webapp|functionapp deployment source config-zip, storage blob sync, storage remove
azcopy: rm|remove, sync --delete-destination=true
doctl|hcloud|linode-cli|scw|oci|vultr-cli|civo|ibmcloud|openstack: ... delete|*-delete|destroy
doctl|hcloud|linode-cli|scw|oci|civo: ... rm|terminate|rebuild|bulk-delete|poweroff|power-off
doctl: apps create-deployment|update
rclone: sync|delete|deletefile|purge|move !-n
s3cmd|s5cmd|mc|b2: rm|del|rb, sync|mirror --delete|--delete-removed|--remove
# Hosting platforms
heroku: destroy|*:destroy|addons:remove|pg:reset|pg:backups:restore|pg:copy|pg:push|config:unset
heroku: ps:stop|ps:scale|rollback|releases:rollback|domains:clear|maintenance:on
fly|flyctl: destroy, apps|app|machine|machines|m|volumes|volume|vol|mpg destroy|delete|rm|remove
fly|flyctl: secrets unset, scale count
vercel|vc: rm|remove, env|domains|dns|project|projects|alias|certs|blob rm|remove|del
netlify|netlify-cli|ntl: sites:delete|env:unset|blobs:delete
railway: down|delete, volume|environment|service|project delete|rm
render: ... delete
firebase|firebase-tools: *:delete|*:remove|*:destroy|database:set|hosting:disable
wrangler: delete|rollback, ... delete|*:delete !--local, d1 time-travel restore
supabase: projects|branches|functions delete, secrets unset, storage rm
amplify: push|delete, env remove
eb: terminate
neon|neonctl: ... delete|reset|restore
pscale|turso|atlas|upstash: ... delete|destroy
kamal|dokku: remove|*:destroy
"""

VOLUME = """
docker|podman|nerdctl|finch: volume rm|remove|prune, system prune --volumes
docker|podman|nerdctl|finch: rm -v|--volumes, container rm|remove -v|--volumes
docker|podman|nerdctl|finch: compose down|rm -v|--volumes|--volume
docker|podman|nerdctl|finch: compose up -V|--renew-anon-volumes
docker-compose|podman-compose|sail: down|rm -v|--volumes|--volume, up -V|--renew-anon-volumes
podman: system reset, machine rm|reset, kube down --force
colima|limactl|orb|orbctl|rdctl|multipass|docker-machine: delete|rm|reset|factory-reset
supabase: stop --no-backup
ddev|lando: delete|destroy
"""

PROCESS = """
shutdown: ... !-c !-k !--show
reboot|poweroff|halt|killall5: ...
init|telinit: 0|1|6
systemctl: stop|kill|disable|mask|isolate|poweroff|reboot|halt|suspend|hibernate|rescue|emergency
loginctl: terminate-*|kill-*
service|rc-service|invoke-rc.d: * stop
brew: services stop|kill
launchctl: unload|bootout|stop|remove|kill|disable|reboot
sc|net: stop
pmset: sleepnow
wsl: --shutdown|--unregister|--terminate
osascript: -e=*quit*app*|*app*to*quit*|*shut*down*|*to*restart*
pm2: kill, delete|del|stop all
supervisorctl: shutdown, stop all
tmux: kill-server
pg_ctl|pg_ctlcluster: ... stop !-D|--pgdata=*tmp*|*test*
mysqladmin|mariadb-admin: shutdown
nginx: -s=stop|quit
apachectl|apache2ctl: stop|graceful-stop, -k=stop
crontab: -r
"""

PUBLISH = """
# Packages
npm|pnpm|yarn|bun|cnpm|deno|jsr: publish|unpublish|deprecate, dist-tag add|rm, owner rm
yarn: npm publish, workspaces foreach ... publish, workspace * publish, workspace * npm publish
lerna|changeset|changesets|rush|vsce|ovsx|pkg-pr-new: publish|unpublish
nx: release !version !changelog !plan !--skip-publish !-d
semantic-release: $ !-d !--noop !--version, publish|version !--noop !--print
release-it|np: ... !-d !--preview !--no-publish !--release-version !--changelog !--version
twine|maturin|anaconda: upload
uv|poetry|pdm|hatch|flit|rye|maturin: publish
setup.py: ... upload
cargo: publish !-n, yank, release --execute|-x
gem: push|yank
rake: release
dotnet: nuget push|delete
nuget|choco: push|delete
mvn|mvnw: ... deploy|deploy:*|release:perform|jib:build
gradle|gradlew: ... publish*|*:publish*|jib !*Local*
sbt: ... publish|publishSigned
mix: hex.publish|hex.retire
dart|flutter: pub publish !-n
pod: trunk push|delete
goreleaser: release !--snapshot !--skip=*publish* !--skip-publish
hf|huggingface-cli: upload, repo delete
# Images
docker|podman|nerdctl|finch|buildah: push, image|manifest|compose push
docker|podman|nerdctl|finch: ... build|bake --push, ... build -o|--output=*registry*|*push=true*
docker: buildx imagetools create
docker-compose|podman-compose|helm|oras|crane: push
skopeo|crane|regctl: ... delete
skopeo: copy * docker://*
ko: build|publish|apply !--local !-L !--push=false
# Releases and production deploys
gh|glab: release create|new|upload !--draft !-d, release edit --draft=false
vercel|vc: --prod|--production, --target=production, promote|rollback !status
netlify|netlify-cli|ntl: deploy --prod|-p|--prod-if-unlocked
firebase|firebase-tools|eb|kamal|mina|dep|convex|modal|chalice|zappa: deploy
fly|flyctl: deploy !--build-only
wrangler: deploy|publish, versions deploy, pages deploy|publish !--branch
wrangler: pages deploy --branch=main|master|production
railway: up|redeploy
render: deploys create
heroku: container:push|container:release|pipelines:promote
supabase: functions deploy
amplify: publish
cap: * deploy
func: azure functionapp publish
eas|eas-cli: submit|update, build --auto-submit, deploy --prod
fastlane: ... deliver|pilot|supply|release|deploy
mkdocs: gh-deploy
docusaurus|hugo: deploy
gh-pages|surge: ... !--no-push !-n !--version !list !whoami
"""

FORGE = """
gh: pr merge !--disable-auto, pr close, repo delete|archive|rename, repo edit --visibility
gh: release delete|delete-asset, secret set|delete|remove, variable delete|remove
gh: issue|gist|run|project|ssh-key|gpg-key|codespace delete, repo deploy-key delete
gh: repo sync --force, workflow run *deploy*|*release*|*publish*
glab: mr merge|accept|close|delete, repo|project delete|archive|transfer
glab: release|issue|ci|ssh-key|deploy-key delete, variable delete|remove|set|update
hub: delete, pr merge, release delete
tea: pr|pulls merge|close, repo|repos|release|releases delete|rm
az: repos pr update --status=completed|abandoned
"""

SETTINGS = """
npm|pnpm: config set|delete|rm !--location=project !--userconfig
pip: config set|unset !--site
go: env -w|-u
aws: configure set
gh|glab: auth logout
kubectl|oc|k: config delete-*|unset
defaults: write|delete
chsh: -s
"""

CREDENTIAL = """
docker|podman: ... inspect -f|--format=*.Env*
gh|glab: auth token, auth status -t|--show-token, config get *token*
glab: variable get|export
aws: secretsmanager get-secret-value|batch-get-secret-value !--query=Name|ARN|VersionId|*Date
aws: ssm get-parameter* --with-decryption, ecr|ecr-public get-login-password
aws: sts get-session-token|assume-role*|get-federation-token, iam create-access-key
aws: * get-authorization-token|generate-db-auth-token|get-token|get-role-credentials, kms decrypt
gcloud: ... auth ... print-*-token, ... secrets versions access !--out-file
az: account get-access-token, keyvault secret show, ... keys list, ... credential show
az: ... show-connection-string|list-keys|list-publishing-profiles|create-for-rbac
kubectl|oc|k: get secret|secrets|secret/*|secrets/* -o|--output=yaml|json|*.data*
kubectl|oc|k: get secret|secrets|secret/*|secrets/* --template, view-secret, create token
kubectl|oc|k: config view --raw|--flatten, whoami -t|--show-token
terraform|tofu: output *password*|*secret*|*token*|*_key -raw|-json, state pull
terraform|tofu|terragrunt: output $ -json !-json=?*, show $ -json !-json=?*, show *.tfstate -json
pulumi: --show-secrets, env open
helm: get all, get values -a|--all
aws: lambda get-function|get-function-configuration !--query
az: webapp|functionapp config appsettings|connection-string list !--query
rclone: config show|dump
ansible-inventory: --list|--host
chamber: read|export|env
aws-vault: export
kamal: secrets print
dokku: config|config:show|config:export
stripe: config --list
manage.py|django-admin: diffsettings|print_settings
artisan: config:show database*|services*|mail*
console: debug:dotenv, debug:container --env-vars, secrets:reveal, secrets:list -r|--reveal
vault|bao: kv get, read, print token, token create
op: read !--out-file !-o, item get --reveal|--fields|--otp, item get --format=json, document get
bw: get password|item|totp|notes, list items, unlock
lpass: show
pass|gopass: show !-c !--clip, * $ !-c !--clip !ls|list|git|version|sync|audit
security: find-generic-password|find-internet-password -w|-g, dump-keychain -d
secret-tool: lookup|search
keyring: get
docker-credential-desktop|docker-credential-osxkeychain|docker-credential-pass: get
sops: -d|--decrypt !-i !--in-place !--output, decrypt !-i !--in-place !--output
ansible-vault: view
gpg|gpg2: --export-secret-keys|--export-secret-subkeys !-o !--output
doppler: secrets $ !--only-names, secrets get, secrets download --no-file, configure get token
infisical: secrets $, secrets get, export
heroku: config $, config:get *KEY*|*TOKEN*|*SECRET*|*PASSWORD*|*_URL, auth:token|pg:credentials:url
fly|flyctl: auth token, tokens create
railway: variables !--set
netlify|netlify-cli|ntl: env:get *KEY*|*TOKEN*|*SECRET*|*PASSWORD*, env:list --plain|--json
firebase|firebase-tools: functions:secrets:access|login:ci
supabase: projects api-keys
npm|pnpm|yarn: config get *uthToken*|*_auth|*_password, token create
rails: credentials:show|credentials:fetch
dotnet: user-secrets list
"""

# These write the repository's hooks or its config, which lanes share.
REPOSITORY = """
pre-commit|pre_commit|prek|lefthook|git-lfs: install|uninstall
husky: $ !--version, install|init|uninstall|.husky*
simple-git-hooks: $
overcommit|nbstripout: --install|--uninstall
gh: repo set-default !--view
"""

# These change nothing outside, whichever of the rows above they match.
HARMLESS = """
gcloud: config|auth|help|topic|components, logging read, builds log, ... list|describe !delete
az: config|extension|find, ... list|show|what-if !delete
kubectl|oc|k: apply view-last-applied, create token, set|patch|label|annotate --local
docker|podman|nerdctl|finch: run|exec, compose|container run|exec
vercel|vc: build|dev|ls|list|pull|logs|inspect
goose|soda|buffalo: create|generate|g
rails|hanami: generate|g
rake|rails: ... -T|--tasks|-D|--describe|-W|--where
mvn|mvnw: ... -DaltDeploymentRepository=*file:*
"""

KINDS = {
    "database": DATABASE,
    "cloud": CLOUD,
    "volume": VOLUME,
    "process": PROCESS,
    "publish": PUBLISH,
    "forge": FORGE,
    "settings": SETTINGS,
    "credential": CREDENTIAL,
    "repository": REPOSITORY,
}
