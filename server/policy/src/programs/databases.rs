//! Database clients and migration tools that drop or empty data.

use super::table::{self, HarmfulForms, warn};
use super::{Effect, Invocation};
use crate::paths::listed;
use crate::text::UNKNOWN;

const SQL_CLIENTS: &str =
    "psql pgcli mysql mariadb mycli sqlite sqlite3 litecli duckdb sqlcmd sqlplus cockroach
    clickhouse clickhouse-client cqlsh snowsql usql turso bq wrangler influx trino prisma heroku supabase
    mysqlsh sqlite-utils";
const SCRIPT_CLIENTS: &str = "mongo mongosh cypher-shell rails";
const DESTRUCTIVE_CALLS: &[&str] = &[
    "dropdatabase(",
    ".delete_all",
    ".destroy_all",
    ".all().delete(",
    ".drop(",
    ".deletemany({})",
    ".deletemany()",
    ".remove({})",
    "detachdelete",
];

const TASK_RUNNERS: &str = "npm pnpm yarn bun make just task";

pub(super) const DROPS: &str = "drop or empty a database, and the data in it would be lost";

pub(super) const TABLE: &[HarmfulForms] = &[warn(
    DROPS,
    &[
        // Servers' own tools.
        ("dropdb pg_dropcluster pg_resetwal", ""),
        ("pg_restore", "-c|--clean"),
        ("mysqladmin mariadb-admin", "drop"),
        ("mongorestore mongoimport", "--drop"),
        (
            "redis-cli valkey-cli keydb-cli",
            "flushall|flushdb|FLUSHALL|FLUSHDB|FlushAll|FlushDb|FlushDB",
        ),
        ("redis-cli valkey-cli", "del|DEL|unlink|UNLINK ?"),
        ("etcdctl", "del --prefix|--from-key"),
        ("neo4j-admin", "database delete"),
        ("influx", "delete"),
        ("influx", "bucket delete"),
        ("kafka-topics*", "--delete"),
        ("rabbitmqctl", "reset|force_reset|purge_queue|delete_queue|delete_vhost"),
        // Ruby, Elixir, PHP and Python.
        (
            "rails rake hanami",
            ".. db:drop*|db:reset*|db:purge*|db:migrate:reset|db:truncate_all|db:seed:replant",
        ),
        ("rails rake", ".. db:schema:load|db:structure:load"),
        ("mix", ".. ecto.drop|ecto.drop,|ecto.reset"),
        ("mix", "ecto.rollback --all"),
        ("artisan", "migrate:fresh|migrate:reset|migrate:refresh|db:wipe"),
        ("console", "doctrine:database:drop|doctrine:schema:drop|d:d:d"),
        ("wp", "db drop|reset|clean"),
        ("drush", "sql-drop|sql:drop"),
        ("manage.py django-admin django", "flush|reset_db|reset_schema"),
        ("manage.py django-admin django", "migrate * zero"),
        ("alembic", "downgrade base"),
        ("flask", "db downgrade base"),
        // JavaScript.
        ("prisma", "migrate reset"),
        ("prisma", "db push --force-reset|--accept-data-loss"),
        ("supabase", "db reset"),
        ("sequelize sequelize-cli", "db:drop|db:migrate:undo:all"),
        ("typeorm* mikro-orm", "schema:drop|schema:fresh|migration:fresh"),
        ("knex", "migrate:rollback --all"),
        ("drizzle-kit", "drop"),
        ("drizzle-kit", "push --force"),
        ("ace", "migration:fresh|migration:reset|migration:refresh|db:wipe|db:truncate"),
        // Projects' own tasks, by their usual names.
        (
            TASK_RUNNERS,
            ".. db:drop|db:reset|db:wipe|db:nuke|migrate:reset|migrate:fresh|prisma:reset",
        ),
        (TASK_RUNNERS, ".. db-drop|db-reset|db-wipe|drop-db|reset-db|dropdb|resetdb"),
        // Rust, Go, Java and .NET.
        ("diesel sqlx", "database|db drop|reset"),
        ("sea-orm-cli", "migrate fresh|reset|refresh"),
        ("dbmate migrate", "drop"),
        ("migrate", "down -all"),
        ("goose", ".. reset"),
        ("atlas", "schema clean"),
        ("flyway", "clean"),
        ("liquibase", "dropAll|drop-all"),
        ("mvn mvnw gradle gradlew", ".. flyway:clean|flywayClean|liquibase:dropAll"),
        ("dotnet", "ef database drop"),
        ("dotnet", "ef database update 0"),
        // Hosted databases.
        ("heroku", "pg:reset"),
        ("turso", "db destroy"),
        ("pscale neonctl neon", "database|databases|branch|branches|projects delete"),
        ("firebase", "firestore:delete|database:remove"),
        ("bq", "rm"),
    ],
)];

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    let is_destructive = match call.program {
        "manage.py" => |text: &str| destroys_with_sql(text) || destroys_with_calls(text),
        program if listed(SQL_CLIENTS, program) => destroys_with_sql,
        program if listed(SCRIPT_CLIENTS, program) => destroys_with_calls,
        "redis-cli" | "valkey-cli" => |text: &str| {
            listed(&text.to_lowercase(), "flushall") || listed(&text.to_lowercase(), "flushdb")
        },
        _ => return table::look_up(TABLE, call),
    };
    let by_input = is_destructive(call.input);
    let by_argument = !call.program.ends_with("-cli")
        && call.args.iter().any(|arg| is_destructive(without_option(arg)));
    if by_input || by_argument {
        vec![Effect::warn(DROPS)]
    } else if call.args.windows(2).any(is_computed_query) {
        vec![Effect::warn("run a query that is only known when it runs")]
    } else {
        table::look_up(TABLE, call)
    }
}

fn is_computed_query(pair: &[String]) -> bool {
    matches!(pair, [option, query]
        if listed("-c -e --command --execute --eval", option) && query.starts_with(UNKNOWN))
}

/// The value in `--command=VALUE` or `-cVALUE`.
fn without_option(arg: &str) -> &str {
    match arg.strip_prefix("--") {
        Some(long) => long
            .split_once('=')
            .filter(|(name, _)| !name.contains(' '))
            .map_or(arg, |(_, value)| value),
        None => arg.strip_prefix('-').and_then(|short| short.get(1..)).unwrap_or(arg),
    }
}

fn destroys_with_calls(code: &str) -> bool {
    let code: String = code.to_lowercase().split_whitespace().collect();
    DESTRUCTIVE_CALLS.iter().any(|call| code.contains(call))
}

pub(super) fn destroys_with_sql(sql: &str) -> bool {
    let bare = without_strings_and_comments(sql).to_lowercase();
    // A client's own commands, such as `\c app` and `.mode csv`, end at the line.
    let lines: Vec<&str> =
        bare.lines().filter(|line| !line.trim_start().starts_with(['\\', '.'])).collect();
    lines.join(" ").split(';').any(|statement| {
        let words: Vec<&str> = statement
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .collect();
        let unlimited = words
            .iter()
            .position(|word| *word == "where")
            .is_none_or(|at| matches!(words[at + 1..], ["true"] | ["1"] | ["1", "1"]));
        match words[..] {
            // A file's name, such as `truncate.db`.
            _ if !statement.trim().contains(char::is_whitespace) => false,
            ["truncate", ..] => true,
            ["drop", kind, ..] => {
                !listed("index view trigger function procedure policy temporary", kind)
            }
            ["delete", "from", ..] => unlimited,
            ["update", ..] => unlimited && words.contains(&"set"),
            ["alter", "table", ..] => words.windows(2).any(|pair| {
                pair[0] == "drop"
                    && !listed("constraint default not index key foreign primary check", pair[1])
            }),
            _ => false,
        }
    })
}

fn without_strings_and_comments(sql: &str) -> String {
    const SKIPPED: [(&str, &str); 3] = [("'", "'"), ("--", "\n"), ("/*", "*/")];
    let mut bare = String::new();
    let mut rest = sql;
    while let Some(c) = rest.chars().next() {
        match SKIPPED.iter().find_map(|(open, close)| Some((rest.strip_prefix(open)?, close))) {
            Some((inside, close)) => {
                bare.push_str(if *close == "\n" { "\n" } else { " " });
                rest = inside.split_once(close).map_or("", |(_, after)| after);
            }
            None => {
                bare.push(c);
                rest = &rest[c.len_utf8()..];
            }
        }
    }
    bare
}
