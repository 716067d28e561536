// Which parts of a machine are the person's, which are tools, and which are secrets.

import { type Dirent, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type Environment, settingsFolder } from "../../process/environment.ts";
import { isFile, stateFolder } from "../../store/open.ts";
import { isInside, realLocation } from "../../support/files.ts";
import { namesIn, statsOf, textOf } from "../../workspace/disk.ts";

const words = (text: string): string[] => text.trim().split(/\s+/);

/** Folders of `HOME` that are judged by their parts. */
const SHARED_FOLDERS = words(`.cache .config .local .local/share .local/state
  Library Library/Caches Library/Preferences`).concat("Library/Application Support");

/** Toolchains, their settings and their packages, by their names in `HOME` or a shared folder, less any dot. */
const TOOLS = new Set(
  words(`android ant asdf bazel bazelisk bin bun bundle cabal cargo ccache choosenim cmake composer conan conan2 conda
  corepack coursier cpan cypress dart deno developer dotnet flutter fnm fontconfig fonts gem ghcup git go goenv gradle gvm
  hatch hex homebrew huggingface include ivy2 jdks jenv julia juliaup konan lein lib linuxbrew luarocks m2 mamba micromamba
  mise mix ms-playwright n nimble nix nix-defexpr node node-gyp node_modules nodenv npm nuget nvm oh-my-zsh opam pdm perl5
  phpenv pip pipx pixi pnpm proto pub-cache puppeteer pyenv pypoetry python r rbenv rubies ruff rustup rvm rye sbt sdk
  sdkman selenium stack swiftpm terminfo torch uv venv venvs virtualenvs volta yarn zig anaconda3 miniconda3 miniforge3`),
);

/** Without a dot, only these are tools in `HOME` itself. People keep their projects in `git`, `Developer` or `python`. */
const PLAIN_TOOLS = new Set(
  words(
    `anaconda3 android bin flutter go include lib micromamba miniconda3 miniforge3 node_modules perl5 r sdk venv venvs`,
  ),
);

/** Files that tools look for in every folder above a project. */
const SOUGHT_FILES =
  /^(package\.json|[tj]sconfig\.json|Cargo\.toml|go\.work|pyproject\.toml|(AGENTS|CLAUDE|GEMINI)\.md)$/;
const SECRET_NAME = /history|hist$|netrc|passw|pgpass|credential|secret|token|key|auth|^\.env|\.(pem|p12)$/i;
const ASSIGNS_SECRET = /^[^#\n]*(KEY|TOKEN|SECRET|PASSWORD)\w*["']?\s*[=:]\s*["']?[\w+/.-]{8}/m;
/** Packages cannot be installed without these. logins.ts sees to the tokens in them. */
const REGISTRY_SETTINGS = /^\.(npmrc|yarnrc(\.yml)?|bunfig\.toml|gemrc|condarc)$/;
const DATA_DISK = /^\/(mnt|media|data|Volumes)\/.+\//;
const MOST_SETTINGS_BYTES = 2 ** 18;

const CREDENTIALS = words(`.ssh .gnupg .aws .azure .kube .docker .oci .terraform.d .password-store .pki .netrc .pgpass
  .pg_service.conf .postgresql .my.cnf .git-credentials .pypirc .vault-token .s3cfg .boto .modal.toml .Xauthority
  .cargo/credentials .cargo/credentials.toml .gem/credentials .local/share/gem/credentials .local/share/keyrings
  .cache/huggingface/token .cache/huggingface/stored_tokens Library/Keychains`);
const CREDENTIALS_IN_CONFIG =
  words(`gh hub glab-cli gcloud doctl op sops rclone containers github-copilot git/credentials
  pypoetry/auth.toml`);

/** The folders of `/` that hold the system and its programs. Any other may hold people's work. */
const SYSTEM_FOLDER = new RegExp(
  `^(${words(`usr s?bin lib(x?32|64|exec)? etc opt var proc sys nix gnu snap cvmfs go \\.?venv node_modules ms-playwright
    Applications Library System private`).join("|")})$`,
);
/** Where people keep their work among the system's files: in all of these, and in the repositories in those. */
const WORK_FOLDERS = words("/var/www /var/home /var/roothome /var/srv /var/mnt /var/mail /var/backups");
const SOURCE_FOLDERS = words("/opt /usr/src /usr/local/src");

/** What works under `/run` and `/dev`, which are otherwise hidden, since they hold sockets, secrets and whole disks. */
export const SYSTEM = {
  hidden: words("/dev /run /var/snap/lxd /var/lib/lxd /var/lib/incus /nix/var/nix/daemon-socket"),
  read: words(`/run/systemd/resolve /run/resolvconf /run/NetworkManager/resolv.conf /run/nscd /run/systemd/userdb
    /run/current-system /run/wrappers /run/opengl-driver`),
  /** These are needed wherever they lead, as to `/mnt/wsl` or a larger disk. */
  linked: words("/etc/resolv.conf /etc/hosts /opt /usr/local /nix"),
  devices: /^(null|zero|full|u?random|tty|ptmx|pts|shm|dri|kfd|nvidia.*)$/,
};

/** Whoever can talk to one of these can have a program run outside the fence. */
export function socketsThatLeadOut({
  HOME,
  XDG_RUNTIME_DIR = `/run/user/${process.getuid?.()}`,
}: Environment): string[] {
  return [
    ...words(`/var/run/docker.sock /run/podman/podman.sock /run/containerd/containerd.sock /run/systemd/private
      /var/snap/lxd/common/lxd/unix.socket /var/lib/incus/unix.socket /tmp/tmux-${process.getuid?.()}/default`),
    ...words("docker.sock podman/podman.sock bus systemd/private").map((name) => join(XDG_RUNTIME_DIR, name)),
    ...words(".docker/run .docker/desktop .colima/default .orbstack/run").map((name) => `${HOME}/${name}/docker.sock`),
  ]
    .filter((path) => statsOf(path, { follow: true })?.isSocket())
    .map(realLocation);
}

/** The store's files, all that the runtime keeps for this user, and the owner's limits and prices. */
export function runtimeSecrets(store: string | undefined, env: Environment): string[] {
  const database = store && isFile(store) ? realLocation(store) : undefined;
  const beside = database ? namesIn(dirname(database)).map((name) => join(dirname(database), name)) : [];
  return [
    ...beside.filter((path) => path === database || path.startsWith(`${database}-`)),
    ...[stateFolder(env), stateFolder({ HOME: env.HOME }), settingsFolder(env), env.PGPASSFILE].flatMap((path) =>
      path ? realLocation(path) : [],
    ),
  ];
}

export function credentialsIn(home: string, { XDG_CONFIG_HOME }: Environment): string[] {
  const folders = [join(home, ".config"), ...(XDG_CONFIG_HOME?.startsWith("/") ? [XDG_CONFIG_HOME] : [])];
  return [
    ...CREDENTIALS.map((name) => join(home, name)),
    ...folders.flatMap((folder) => CREDENTIALS_IN_CONFIG.map((name) => join(folder, name))),
  ]
    .filter((path) => statsOf(path))
    .map(realLocation);
}

export function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

function isToolFolder(path: string): boolean {
  const name = basename(path);
  if (name === ".git") return false;
  return TOOLS.has(name.replace(/^\./, "").toLowerCase()) || (name.startsWith(".") && !!statsOf(`${path}/bin`));
}

function isTool(path: string): boolean {
  const name = basename(path);
  const stats = statsOf(path, { follow: true });
  if (stats?.isDirectory()) return isToolFolder(path);
  if (!stats?.isFile()) return false;
  if (REGISTRY_SETTINGS.test(name) || SOUGHT_FILES.test(name)) return true;
  if (SECRET_NAME.test(name) || !(name.startsWith(".") || stats.mode & 0o100)) return false;
  try {
    return stats.size < MOST_SETTINGS_BYTES && !ASSIGNS_SECRET.test(textOf(path));
  } catch {
    return false;
  }
}

/** The parts of a home folder. A tool's is given by its real path, since settings are often links into a repository. */
export function partsOfHome(home: string): { personal: string[]; tools: string[] } {
  const shared = SHARED_FOLDERS.map((name) => join(home, name));
  const [personal, tools]: [string[], string[]] = [[], []];
  for (const folder of [home, ...shared].filter((path) => statsOf(path)).map(realLocation)) {
    for (const entry of entriesOf(folder)) {
      const path = `${folder}/${entry.name}`;
      if (shared.includes(path)) continue;
      const real = entry.isSymbolicLink() ? realLocation(path) : path;
      const mayBeTool =
        folder !== home || !entry.isDirectory() || /^\./.test(entry.name) || PLAIN_TOOLS.has(entry.name.toLowerCase());
      if (mayBeTool && (entry.isDirectory() ? isToolFolder(path) : isTool(path))) tools.push(real);
      // A folder of the person's may be a link to another disk.
      else if (real === path || DATA_DISK.test(real)) personal.push(real);
    }
  }
  return { personal, tools };
}

/** Where projects, data and other people's homes may lie. */
export function placesBesidesSystem(): string[] {
  const foldersIn = (parent: string): string[] =>
    entriesOf(parent).flatMap((entry) => (entry.isDirectory() ? join(parent, entry.name) : []));
  return [
    ...foldersIn("/").filter((path) => !SYSTEM_FOLDER.test(basename(path)) && !/^\/(tmp|dev|run)$/.test(path)),
    ...SOURCE_FOLDERS.flatMap(foldersIn).filter((path) => statsOf(`${path}/.git`) && !isToolFolder(path)),
    ...WORK_FOLDERS,
  ];
}

/** What a program, or a folder of them, was installed with. That is never somebody's whole home. */
export function installationOf(path: string): string {
  const prefix = /^(\/.+?)\/(node_modules|s?bin|libexec|shims)(\/|$)/.exec(path)?.[1];
  const folder = prefix ?? (statsOf(path)?.isFile() ? dirname(path) : path);
  return /^\/root$|\/(home|Users)\/[^/]+$/.test(folder) ? path : folder;
}

/** What tools look for in a folder above a project. The rest of it is the person's, such as their other projects. */
export function soughtIn(folder: string): string[] {
  return entriesOf(folder)
    .filter((entry) => entry.isFile() || (entry.isDirectory() && /^(\.|node_modules$|venv$)/.test(entry.name)))
    .map(({ name }) => join(folder, name))
    .filter(isTool);
}

/** The folders on `PATH`, and where the links in them lead. Those that `isOpen` to the agent could lead anywhere. */
export function programFolders({ PATH = "" }: Environment, isOpen: (path: string) => boolean): string[] {
  const folders = PATH.split(":").filter((folder) => folder.startsWith("/") && !isOpen(folder));
  const real = [...new Set(folders.map(realLocation))].filter((folder) => !isOpen(folder));
  const isSystem = (folder: string): boolean =>
    ["/usr/bin", "/usr/sbin", "/bin", "/sbin", "/nix"].some((own) => isInside(own, folder));
  return [...folders, ...real, ...real.filter((folder) => !isSystem(folder)).flatMap(linkedFrom)];
}

function linkedFrom(folder: string): string[] {
  return entriesOf(folder).flatMap((entry) => (entry.isSymbolicLink() ? realLocation(join(folder, entry.name)) : []));
}
