package guard

// Effects returns the patterns that ask, besides Defaults, where every effect
// needs a person's yes: those that migrate, delete, pay or send.
func Effects() []string {
	return []string{
		"prisma migrate deploy*", "prisma migrate reset*", "prisma db push*", "drizzle-kit migrate*", "drizzle-kit push*",
		"knex migrate:*", "sequelize db:migrate*", "typeorm migration:run*", "alembic upgrade*", "alembic downgrade*",
		"rails db:migrate*", "rails db:drop*", "rake db:migrate*", "rake db:drop*", "django-admin migrate*",
		"flyway migrate*", "flyway clean*", "liquibase update*", "dbmate up*", "dbmate drop*", "sqlx migrate run*",
		"diesel migration run*", "atlas migrate apply*", "atlas schema apply*", "supabase db push*",
		"dropdb *", "aws s3 rm*", "aws s3 rb*", "aws * delete-*", "aws * terminate-*", "gcloud * delete*", "gsutil rm*", "az * delete*",
		"stripe * create*", "stripe * confirm*", "stripe * capture*", "stripe post*",
		"sendmail*", "msmtp*", "swaks*", "mail *", "mailx *", "git send-email*", "aws ses send-*", "aws sns publish*", "twilio api:*create*",
	}
}
