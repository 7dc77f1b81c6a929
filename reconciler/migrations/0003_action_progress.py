from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('reconciler', '0002_text_index'),
    ]

    operations = [
        migrations.AddField(
            model_name='action',
            name='progress',
            field=models.JSONField(null=True),
        ),
    ]
